// Shows Clang a file with some words spelled otherwise. Every byte stays at its
// offset, so that locations hold for the original.
#ifndef INTERRUPTIFY_LIB_FRONTEND_RESPELLING_H
#define INTERRUPTIFY_LIB_FRONTEND_RESPELLING_H

#include "llvm/Support/VirtualFileSystem.h"

#include <map>

namespace interruptify {

/// Text to write over a file's, by offset.
using Patches = std::map<unsigned, llvm::StringRef>;

class RespellingFileSystem final : public llvm::vfs::ProxyFileSystem {
public:
  /// Besides Wanted, which must outlive this, it closes up launches that are
  /// written `k << <g, b>> >()`, and takes the braces from their sizes.
  explicit RespellingFileSystem(
      const std::map<llvm::sys::fs::UniqueID, Patches> &Wanted);

  llvm::ErrorOr<std::unique_ptr<llvm::vfs::File>>
  openFileForRead(const llvm::Twine &Path) override;

  /// The true text of the files that were shown otherwise.
  const std::map<llvm::sys::fs::UniqueID, std::string> &originals() const {
    return Originals;
  }

private:
  const std::map<llvm::sys::fs::UniqueID, Patches> &ByFile;
  std::map<llvm::sys::fs::UniqueID, std::string> Originals;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_FRONTEND_RESPELLING_H
