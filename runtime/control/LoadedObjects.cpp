#include "control/LoadedObjects.h"

#include "control/Copies.h"
#include "support/Text.h"

#include <array>
#include <filesystem>
#include <fstream>
#include <link.h>
#include <map>
#include <vector>

namespace cuint {
namespace {

namespace fs = std::filesystem;

template <typename T> T readAt(std::ifstream &File, uint64_t Offset) {
  T Value{};
  File.seekg(static_cast<std::streamoff>(Offset));
  File.read(reinterpret_cast<char *>(&Value), sizeof Value);
  return Value;
}

bool hasDeviceCode(const fs::path &Library) {
  std::ifstream File(Library, std::ios::binary);
  const auto Header = readAt<Elf64_Ehdr>(File, 0);
  const auto Section = [&](uint64_t Index) {
    return readAt<Elf64_Shdr>(File,
                              Header.e_shoff + Index * sizeof(Elf64_Shdr));
  };
  const uint64_t Names = Section(Header.e_shstrndx).sh_offset;
  using Name = std::array<char, sizeof ".nv_fatbin">;
  for (unsigned Index = 0; Index < Header.e_shnum && File; ++Index)
    if (readAt<Name>(File, Names + Section(Index).sh_name) ==
        Name{".nv_fatbin"})
      return true;
  return false;
}

bool usesGpu(const fs::path &Library) {
  const std::string Name = Library.filename();
  if (startsWithAny(Name, {"libcuda.", "libcudart.", "libnvidia-"}))
    return false;
  // MPI has no kernels, but it can receive into device memory.
  return startsWithAny(Name, {"libmpi"}) || hasDeviceCode(Library);
}

bool programHasSecondThread() {
  unsigned Threads = 0;
  std::error_code Error;
  for (fs::directory_iterator Task("/proc/self/task", Error), End;
       !Error && Task != End; Task.increment(Error)) {
    std::string Name;
    std::getline(std::ifstream(Task->path() / "comm"), Name);
    if (!Name.empty() && !startsWithAny(Name, {"cuda0", "cuda-Evt", "cuint-"}))
      ++Threads;
  }
  return Error || Threads > 1;
}

} // namespace

std::string libraryThatMayRunAlongside() {
  std::vector<std::string> Paths;
  dl_iterate_phdr(
      [](dl_phdr_info *Object, size_t, void *List) {
        static_cast<std::vector<std::string> *>(List)->emplace_back(
            Object->dlpi_name);
        return 0;
      },
      &Paths);
  static auto *const Verdicts = new std::map<std::string, bool>;
  for (const std::string &Path : Paths) {
    const auto [Verdict, IsNew] = Verdicts->emplace(Path, false);
    if (IsNew)
      Verdict->second = !isOwnObject(Path.c_str()) && usesGpu(Path);
    if (Verdict->second)
      return programHasSecondThread() ? fs::path(Path).filename() : "";
  }
  return "";
}

} // namespace cuint
