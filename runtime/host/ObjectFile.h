// The files of the executable and of the shared libraries that it has loaded.
#ifndef CUINT_HOST_OBJECTFILE_H
#define CUINT_HOST_OBJECTFILE_H

#include "support/Range.h"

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

/// The addresses from the object's first segment to the end of its last.
Range extentOf(const dl_phdr_info &Object);
/// Returns the loaded object whose extent holds that Address.
std::optional<dl_phdr_info> objectAt(uint64_t Address);

struct ObjectImage {
  /// The path that the loader got: perhaps relative, and "" for the executable.
  std::string Path;
  /// Where the object's first segment is.
  uint64_t Address = 0;
  /// The program headers and the notes, which hold any build ID, tell its file
  /// from another of that name. Notes are by their offset in the file.
  std::string Headers;
  std::map<uint64_t, std::string> Notes;
  /// The object has no build ID, and may have replaced one with the same path
  /// and headers since the last list.
  bool MayBeReplacement = false;
};

ObjectImage imageOf(const dl_phdr_info &Object);
/// Lists the loaded objects, or none if nothing was loaded since the last call.
/// Calls must not overlap.
std::vector<ObjectImage> imagesIfChanged();
/// Gives a wrong answer in a library that dlmopen has loaded.
ObjectImage imageOfExecutable();

class ObjectFile {
public:
  using Test = std::function<bool(std::string_view)>;

  explicit ObjectFile(const ObjectImage &Image);

  /// False if the file was deleted or replaced, has no table of sections, or
  /// has failed a read. Such a file seems empty, so ask this last.
  bool isReadable() const { return Size != 0 && !Sections.empty(); }
  bool hasSection(const char *Name) const { return Sections.count(Name) != 0; }
  /// Tests a section piece by piece. The pieces overlap by a long name.
  bool anyPiece(const char *Section, const Test &Holds);
  /// Searches the whole file for Name, or returns nothing if it cannot be read.
  std::optional<bool> contains(std::string_view Name);
  /// Tests each imported symbol. A search of the strings would not do, since
  /// the linker lets a name be the end of a longer one.
  bool anyImport(const Test &Holds) { return anySymbol(false, Holds); }
  bool anyExport(const Test &Holds) { return anySymbol(true, Holds); }

  struct Variable {
    std::string Symbol;
    /// From the object's base, or from the start of its thread-local block.
    uint64_t Offset;
    uint64_t Size;
    bool IsThreadLocal;
  };
  /// Lists the writable variables that the object defines, less its copies of
  /// those of shared libraries. A stripped file shows none.
  std::vector<Variable> variables();
  /// Lists the sections that hold such variables, from the object's base.
  std::vector<Range> data() const;

private:
  bool anySymbol(bool IsDefined, const Test &Holds);
  bool tryFile(const std::string &Path, const ObjectImage &Image);
  /// Returns "" if the file ends before those bytes do.
  std::string bytesAt(uint64_t Offset, uint64_t Count);
  std::string contents(const Elf64_Shdr &Section);
  bool anyPieceOf(uint64_t Offset, uint64_t Count, const Test &Holds);

  std::ifstream File;
  uint64_t Size = 0;
  std::map<std::string, Elf64_Shdr> Sections;
};

} // namespace cuint

#endif // CUINT_HOST_OBJECTFILE_H
