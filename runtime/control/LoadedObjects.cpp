#include "control/LoadedObjects.h"

#include "control/Copies.h"
#include "control/Threads.h"
#include "memory/Range.h"
#include "support/Digest.h"
#include "support/Text.h"

#include <atomic>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <link.h>
#include <map>
#include <optional>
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

/// None if the file has no such section.
std::optional<Elf64_Shdr> findSection(std::ifstream &File,
                                      const std::string &Wanted) {
  const auto Header = readAt<Elf64_Ehdr>(File, 0);
  const auto Section = [&](uint64_t Index) {
    return readAt<Elf64_Shdr>(File,
                              Header.e_shoff + Index * sizeof(Elf64_Shdr));
  };
  const uint64_t Names = Section(Header.e_shstrndx).sh_offset;
  for (unsigned Index = 0; Index < Header.e_shnum && File; ++Index) {
    std::string Name;
    File.seekg(static_cast<std::streamoff>(Names + Section(Index).sh_name));
    if (std::getline(File, Name, '\0') && Name == Wanted)
      return Section(Index);
  }
  return std::nullopt;
}

/// Whether Test holds for any piece of a section. Pieces overlap by a long
/// name.
template <typename Callable>
bool anyPiece(std::ifstream &File, const char *Name, Callable Test) {
  constexpr uint64_t PieceSize = 1 << 16;
  const std::optional<Elf64_Shdr> Section = findSection(File, Name);
  std::string Piece;
  for (uint64_t Offset = 0; Section && Offset < Section->sh_size && File;
       Offset += PieceSize) {
    Piece.resize(std::min(PieceSize + 64, Section->sh_size - Offset));
    File.seekg(static_cast<std::streamoff>(Section->sh_offset + Offset));
    if (File.read(Piece.data(), static_cast<std::streamsize>(Piece.size())) &&
        Test(Piece))
      return true;
  }
  return false;
}

bool has(const std::string &Text, std::string_view Part) {
  return memmem(Text.data(), Text.size(), Part.data(), Part.size()) != nullptr;
}

/// Or one of compute-sanitizer's, which only watch.
bool isCudaItself(const fs::path &Library) {
  return startsWithAny(Library.filename().string(),
                       {"libcuda.", "libcudart.", "libnvidia-", "libsanitizer-",
                        "libInterceptorInjectionTarget.", "libTreeLauncher"});
}

/// It has kernels, needs one of CUDA's libraries, or names one to load it.
bool usesGpu(const fs::path &Object) {
  std::ifstream File(Object, std::ios::binary);
  const auto NamesCuda = [](const std::string &Text) {
    return has(Text, "libcuda.so") || has(Text, "libcudart.so");
  };
  return !isCudaItself(Object) && (findSection(File, ".nv_fatbin") ||
                                   anyPiece(File, ".dynstr", NamesCuda) ||
                                   anyPiece(File, ".rodata", NamesCuda));
}

/// By the symbols, since the linker lets a name be the end of a longer one.
template <typename Callable>
bool anyImport(std::ifstream &File, Callable Test) {
  const std::optional<Elf64_Shdr> Symbols = findSection(File, ".dynsym");
  const std::optional<Elf64_Shdr> Text = findSection(File, ".dynstr");
  if (!Symbols || !Text)
    return false;
  const auto Contents = [&](const Elf64_Shdr &Section) {
    std::string Bytes(Section.sh_size, '\0');
    File.seekg(static_cast<std::streamoff>(Section.sh_offset));
    File.read(Bytes.data(), static_cast<std::streamsize>(Bytes.size()));
    return Bytes;
  };
  const std::string Table = Contents(*Symbols);
  const std::string Names = Contents(*Text);
  Elf64_Sym Symbol{};
  for (size_t At = 0; At + sizeof Symbol <= Table.size(); At += sizeof Symbol) {
    std::memcpy(&Symbol, &Table[At], sizeof Symbol);
    if (Symbol.st_shndx == SHN_UNDEF && Symbol.st_name < Names.size() &&
        Test(std::string_view(&Names[Symbol.st_name])))
      return true;
  }
  return false;
}

bool importsDriverApi(const fs::path &Object) {
  std::ifstream File(Object, std::ios::binary);
  return anyPiece(File, ".dynstr",
                  [](const std::string &Names) {
                    return has(Names, "libcuda.so");
                  }) &&
         anyImport(File, [](std::string_view Name) {
           return Name.size() > 2 && Name.rfind("cu", 0) == 0 &&
                  Name[2] >= 'A' && Name[2] <= 'Z';
         });
}

/// The own object's MPI_ functions have been redirected.
bool importsMpiUnseen(const fs::path &Object, bool IsOwn) {
  std::ifstream File(Object, std::ios::binary);
  return anyImport(File, [&](std::string_view Name) {
    return (!IsOwn && startsWithAny(Name, {"MPI_"})) ||
           startsWithAny(Name, {"PMPI_", "mpi_", "ucp_", "fi_getinfo"}) ||
           (startsWithAny(Name, {"MPIX_"}) &&
            !startsWithAny(Name, {"MPIX_Query_"}));
  });
}

/// The library, a function such as MPI_Send, or the start of one's name; but no
/// constant or variable of the environment, such as OMPI_COMM_WORLD_RANK.
bool namesMpi(const std::string &Text) {
  const auto IsWithin = [&](size_t At, char First, char Last) {
    return At < Text.size() && Text[At] >= First && Text[At] <= Last;
  };
  for (size_t At = 0; (At = Text.find("MPI_", At)) != std::string::npos;) {
    At += std::strlen("MPI_");
    if ((IsWithin(At, 'A', 'Z') && IsWithin(At + 1, 'a', 'z')) ||
        (At < Text.size() && (Text[At] == '%' || Text[At] == '\0')))
      return true;
  }
  return has(Text, "libmpi");
}

/// Only the own object's calls of dlsym are seen.
bool mayLookUpMpi(const fs::path &Library) {
  std::ifstream File(Library, std::ios::binary);
  return !isCudaItself(Library) && anyImport(File, [](std::string_view Name) {
    return Name == "dlsym";
  }) && anyPiece(File, ".rodata", namesMpi);
}

struct LoadedObject {
  std::string Name;
  bool IsOwn;
  /// Other than by the calls that the linker has wrapped.
  bool UsesGpu;
  bool IsOfMpi = false;
  /// Once MPI has started.
  std::optional<bool> CallsMpiUnseen{};
};

bool MpiHasStarted = false;
std::atomic<bool> MpiIsLookedUp{false};

/// All that the process has ever been seen with. Callers take turns.
std::map<std::string, LoadedObject> &loadedObjects() {
  std::vector<std::string> Paths;
  dl_iterate_phdr(
      [](dl_phdr_info *Object, size_t, void *List) {
        static_cast<std::vector<std::string> *>(List)->emplace_back(
            Object->dlpi_name);
        return 0;
      },
      &Paths);
  static auto *const Known = new std::map<std::string, LoadedObject>;
  for (const std::string &Path : Paths) {
    if (Known->count(Path) != 0)
      continue;
    const fs::path File = Path.empty() ? "/proc/self/exe" : Path;
    const bool IsOwn = isOwnObject(Path.c_str());
    (*Known)[Path] = {Path.empty() ? "the executable"
                                   : File.filename().string(),
                      IsOwn, IsOwn ? importsDriverApi(File) : usesGpu(File)};
  }
  return *Known;
}

/// Whether the runtime sees all that MPI is asked to do.
bool isMpiWatched() {
  if (!MpiHasStarted || MpiIsLookedUp)
    return false;
  for (auto &[Path, Object] : loadedObjects()) {
    if (!Object.CallsMpiUnseen) {
      const fs::path File = Path.empty() ? "/proc/self/exe" : Path;
      Object.CallsMpiUnseen =
          !Object.IsOfMpi && (importsMpiUnseen(File, Object.IsOwn) ||
                              (!Object.IsOwn && mayLookUpMpi(File)));
    }
    if (*Object.CallsMpiUnseen)
      return false;
  }
  return true;
}

} // namespace

void noteMpiLookup() { MpiIsLookedUp = true; }

void attributeToMpi(const std::function<void()> &Start) {
  const std::map<std::string, LoadedObject> Before = loadedObjects();
  attributeThreadsToMpi(Start);
  for (auto &[Path, Object] : loadedObjects())
    Object.IsOfMpi =
        !Object.IsOwn &&
        (Before.count(Path) == 0
             ? !startsWithAny(Object.Name, {"libnccl", "libnvshmem"})
             : startsWithAny(Object.Name,
                             {"libmpi.",       "libmpi_cxx.",  "libmpi_mpifh.",
                              "libmpi_usempi", "libmpi_gtl_",  "libmpi_gnu",
                              "libmpi_cray",   "libmpich",     "libmpicxx.",
                              "libmpifort",    "libopen-pal.", "libopen-rte.",
                              "libmca_",       "libpmi",       "libhwloc",
                              "libhcoll.",     "libfabric.",   "libpsm2.",
                              "libucc.",       "libucm.",      "libucp.",
                              "libucs.",       "libuct."}));
  MpiHasStarted = true;
}

std::string unseenRouteToGpu() {
  const bool SeesMpi = isMpiWatched();
  for (const auto &[Path, Object] : loadedObjects())
    if (Object.UsesGpu && !(Object.IsOfMpi && SeesMpi))
      return Object.IsOwn ? "it calls the CUDA driver API"
                          : "it has loaded " + Object.Name +
                                ", which can use the GPU unseen";
  return "";
}

std::string unseenStateOnGpu() {
  // Between calls, these keep only plans, code and scratch space.
  for (const auto &[Path, Object] : loadedObjects())
    if (Object.UsesGpu &&
        !startsWithAny(Object.Name,
                       {"libcublas.", "libcublasLt.", "libcufft.", "libcufftw.",
                        "libcusolver.", "libcusparse.", "libcutensor.",
                        "libnpp", "libnvblas.", "libnvJitLink.", "libnvrtc"}))
      return Object.IsOwn ? "it calls the CUDA driver API"
                          : "it has loaded " + Object.Name +
                                ", which may keep state of its own";
  return "";
}

std::string libraryThatJoinsProcesses() {
  for (const auto &[Path, Object] : loadedObjects())
    if (startsWithAny(Object.Name, {"libmpi", "libnccl", "libnvshmem"}))
      return Object.Name;
  return "";
}

std::string libraryThatMayRunAlongside() {
  // MPI has no kernels, but it can receive into device memory.
  const bool MpiMayAct = MpiHasStarted && !isMpiWatched();
  for (const auto &[Path, Object] : loadedObjects())
    if (!Object.IsOwn &&
        (Object.UsesGpu || startsWithAny(Object.Name, {"libmpi"})))
      return MpiMayAct || programHasSecondThread() ? Object.Name : "";
  return "";
}

uint64_t digestOfObjectAt(const void *Address) {
  struct Search {
    uint64_t Wanted;
    std::vector<Range> ReadOnly;
  } Found{addressOf(Address), {}};
  dl_iterate_phdr(
      [](dl_phdr_info *Object, size_t, void *Data) {
        auto &[Wanted, ReadOnly] = *static_cast<Search *>(Data);
        bool IsThere = false;
        ReadOnly.clear();
        for (unsigned Index = 0; Index < Object->dlpi_phnum; ++Index)
          if (const Elf64_Phdr &Part = Object->dlpi_phdr[Index];
              Part.p_type == PT_LOAD && (Part.p_flags & (PF_R | PF_W)) == PF_R)
            IsThere |=
                holds(ReadOnly.emplace_back(Range{
                          Object->dlpi_addr + Part.p_vaddr, Part.p_filesz}),
                      Wanted);
        return IsThere ? 1 : 0;
      },
      &Found);
  static auto *const Known = new std::map<uint64_t, Digest>;
  const auto [Entry, IsNew] = Known->try_emplace(Found.ReadOnly.front().Start);
  if (IsNew)
    for (const Range &Part : Found.ReadOnly)
      Entry->second =
          chain(Entry->second, digestOf(pointerTo(Part.Start), Part.Size));
  return Entry->second.Low;
}

} // namespace cuint
