// The files of the executable and of the shared libraries that it has loaded.
#ifndef CUINT_HOST_OBJECTFILE_H
#define CUINT_HOST_OBJECTFILE_H

#include <cstdint>
#include <fstream>
#include <functional>
#include <link.h>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuint {

/// Calls Test with the dl_phdr_info of each loaded object, the executable
/// first, until it returns true. The loader's lock is held meanwhile.
template <typename Callable> void anyLoadedObject(Callable Test) {
  dl_iterate_phdr(
      [](dl_phdr_info *Object, size_t, void *Data) {
        return (*static_cast<Callable *>(Data))(*Object) ? 1 : 0;
      },
      &Test);
}

struct ObjectImage {
  /// As the loader got it: perhaps relative, and empty for the executable.
  std::string Path;
  /// Of its first segment.
  uint64_t Address = 0;
  /// The program headers and the notes, which hold any build ID, tell its file
  /// from another of that name. Notes are by their offset in the file.
  std::string Headers;
  std::map<uint64_t, std::string> Notes;
  /// It has no build ID, and may have taken the place of an object with the
  /// same path and headers since the last list.
  bool MayBeReplacement = false;
};

/// All that are loaded, or none if nothing has been since the last call.
/// Callers take turns.
std::vector<ObjectImage> imagesIfChanged();
/// Not for a library that dlmopen has loaded, which cannot see it.
ObjectImage imageOfExecutable();

class ObjectFile {
public:
  using Test = std::function<bool(std::string_view)>;

  explicit ObjectFile(const ObjectImage &Image);

  /// Not if it was deleted or replaced, has no table of sections, or has failed
  /// a read. It then seems to hold nothing, so ask this last.
  bool isReadable() const { return Size != 0 && !Sections.empty(); }
  bool hasSection(const char *Name) const { return Sections.count(Name) != 0; }
  /// Pieces overlap by a long name.
  bool anyPiece(const char *Section, const Test &Holds);
  /// Anywhere in the file, which needs no table of sections. Nothing if it
  /// cannot be read.
  std::optional<bool> contains(std::string_view Name);
  /// By the symbols, since the linker lets a name be the end of a longer one.
  bool anyImport(const Test &Holds);

private:
  bool tryFile(const std::string &Path, const ObjectImage &Image);
  /// Empty if the file ends before they do.
  std::string bytesAt(uint64_t Offset, uint64_t Count);
  std::string contents(const Elf64_Shdr &Section);
  bool anyPieceOf(uint64_t Offset, uint64_t Count, const Test &Holds);

  std::ifstream File;
  uint64_t Size = 0;
  std::map<std::string, Elf64_Shdr> Sections;
};

} // namespace cuint

#endif // CUINT_HOST_OBJECTFILE_H
