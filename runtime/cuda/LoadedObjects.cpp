#include "cuda/LoadedObjects.h"

#include "cuda/Driver.h"
#include "host/ObjectFile.h"
#include "host/OwnImports.h"
#include "host/RuntimeCopies.h"
#include "host/Threads.h"
#include "support/Algorithms.h"
#include "support/Digest.h"
#include "support/Range.h"

#include <atomic>
#include <cstring>
#include <link.h>
#include <map>
#include <optional>
#include <vector>

namespace cuint {
namespace {

bool MpiHasStarted = false;
std::atomic<bool> MpiIsLookedUp{false};

bool has(std::string_view Text, std::string_view Part) {
  return !Text.empty() &&
         memmem(Text.data(), Text.size(), Part.data(), Part.size()) != nullptr;
}

/// Whether Library is CUDA's, or compute-sanitizer's, which only watches.
bool isCudaItself(const std::string &Library) {
  return startsWithAny(Library,
                       {"libcuda.", "libcudart.", "libnvidia-", "libsanitizer-",
                        "libInterceptorInjectionTarget.", "libTreeLauncher"});
}

bool importsEither(ObjectFile &File, std::string_view One,
                   std::string_view Other) {
  return File.anyImport(
      [&](std::string_view Name) { return Name == One || Name == Other; });
}

/// Compilers copy a short string from the code itself, so there only its Start
/// is in one piece.
bool hasNameInDataOrCode(ObjectFile &File, const ObjectFile::Test &HasName,
                         std::string_view Start) {
  return File.anyPiece(".data", HasName) ||
         File.anyPiece(".text",
                       [&](std::string_view Code) { return has(Code, Start); });
}

/// Whether File has kernels, needs a CUDA library, or names one to load it.
bool usesGpu(ObjectFile &File) {
  return File.hasSection(".nv_fatbin") || File.anyPiece(".dynstr", namesCuda) ||
         File.anyPiece(".rodata", namesCuda) ||
         (importsEither(File, "dlopen", "dlmopen") &&
          hasNameInDataOrCode(File, namesCuda, "libcuda"));
}

bool anyImport(const OwnImports &Own, const ObjectFile::Test &Holds) {
  return anyOf(Own.Uses, [&](const auto &Use) { return Holds(Use.Name); });
}

bool importsDriverApi(const OwnImports &Own) {
  const auto IsOfDriver = [](std::string_view Name) {
    return Name.size() > 2 && Name.rfind("cu", 0) == 0 && Name[2] >= 'A' &&
           Name[2] <= 'Z';
  };
  return has(Own.Strings, "libcuda.so") && anyImport(Own, IsOfDriver);
}

/// Whether Text names MPI's library, a function such as MPI_Send, or the start
/// of one. A name in capitals, such as OMPI_COMM_WORLD_RANK, does not count.
bool namesMpi(std::string_view Text) {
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

struct LoadedObject {
  ObjectImage Image;
  std::string Name;
  bool IsOwn;
  /// The object can use the GPU by calls that are not wrapped, or is
  /// unreadable.
  bool UsesGpu = false;
  bool IsUnreadable = false;
  /// The object is MPI's library, or its binding for Fortran, by any name.
  bool DefinesMpi = false;
  bool IsOfMpi = false;
  /// The result of callsMpiUnseen(), which is asked only once MPI has started.
  std::optional<bool> CallsMpiUnseen{};
};

/// Whether Open MPI loads Library late, on first use of files or topologies.
bool isComponentOfMpi(const std::string &Library) {
  return startsWithAny(Library,
                       {"libmca_common_", "mca_fbtl_", "mca_fcoll_", "mca_fs_",
                        "mca_io_", "mca_sharedfp_", "mca_topo_"});
}

LoadedObject examine(const ObjectImage &Image) {
  LoadedObject Object{Image,
                      Image.Path.empty()
                          ? "the executable"
                          : Image.Path.substr(Image.Path.rfind('/') + 1),
                      isOwnObject(Image.Path.c_str())};
  if (Object.IsOwn) {
    Object.UsesGpu = importsDriverApi(readOwnImports());
  } else if (!isCudaItself(Object.Name)) {
    ObjectFile File(Image);
    Object.DefinesMpi = File.anyExport([](std::string_view Name) {
      return Name == "PMPI_Init" || Name == "pmpi_init_";
    });
    Object.UsesGpu = usesGpu(File) || !File.isReadable();
    Object.IsUnreadable = !File.isReadable();
    Object.IsOfMpi = MpiHasStarted && isComponentOfMpi(Object.Name);
  }
  return Object;
}

/// Updates an object that may be replaced. What it could do still counts.
void examineAgain(LoadedObject &Object, const ObjectImage &Image) {
  Object.Image = Image;
  if (Object.CallsMpiUnseen == false)
    Object.CallsMpiUnseen.reset();
  if (Object.UsesGpu)
    return;
  const LoadedObject Now = examine(Image);
  Object.UsesGpu = Now.UsesGpu;
  Object.IsUnreadable = Now.IsUnreadable;
}

/// The own object's calls of MPI_ functions and of dlsym have been redirected.
bool callsMpiUnseen(const LoadedObject &Object) {
  if (Object.IsOfMpi || isCudaItself(Object.Name))
    return false;
  const auto IsUnseen = [&](std::string_view Name) {
    return (!Object.IsOwn && startsWithAny(Name, {"MPI_"})) ||
           startsWithAny(Name, {"PMPI_", "mpi_", "ucp_", "fi_getinfo"}) ||
           (startsWithAny(Name, {"MPIX_"}) &&
            !startsWithAny(Name, {"MPIX_Query_"}));
  };
  if (Object.IsOwn)
    return anyImport(readOwnImports(), IsUnseen);
  ObjectFile File(Object.Image);
  return File.anyImport(IsUnseen) ||
         (importsEither(File, "dlsym", "dlvsym") &&
          (File.anyPiece(".rodata", namesMpi) ||
           hasNameInDataOrCode(File, namesMpi, "MPI_"))) ||
         !File.isReadable();
}

/// Returns every object that the process was seen with. Calls must not overlap.
std::map<std::string, LoadedObject> &loadedObjects() {
  static auto *const Known = new std::map<std::string, LoadedObject>;
  for (const ObjectImage &Image : imagesIfChanged()) {
    // Another file may have been loaded by the same path.
    std::string Key = Image.Path + '\0' + Image.Headers;
    for (const auto &[Offset, Bytes] : Image.Notes)
      Key += Bytes;
    if (const auto Found = Known->find(Key); Found == Known->end())
      Known->emplace(Key, examine(Image));
    else if (Image.MayBeReplacement)
      examineAgain(Found->second, Image);
  }
  return *Known;
}

/// Says, for a message, why an object counts as using the GPU.
std::string blame(const LoadedObject &Object, const char *Clause) {
  if (Object.IsUnreadable)
    return "the file of " + Object.Name +
           " cannot be read to see whether it uses the GPU";
  return Object.IsOwn ? "it calls the CUDA driver API"
                      : "it has loaded " + Object.Name + ", which " + Clause;
}

} // namespace

std::string unseenCallerOfMpi() {
  if (!MpiHasStarted)
    return "";
  if (MpiIsLookedUp)
    return "the program";
  for (auto &[Key, Object] : loadedObjects()) {
    if (!Object.CallsMpiUnseen)
      Object.CallsMpiUnseen = callsMpiUnseen(Object);
    if (*Object.CallsMpiUnseen)
      return Object.Name;
  }
  return "";
}

void noteMpiLookup() { MpiIsLookedUp = true; }

void attributeToMpi(const std::function<void()> &Start) {
  const std::map<std::string, LoadedObject> Before = loadedObjects();
  attributeThreadsToMpi(Start);
  for (auto &[Key, Object] : loadedObjects())
    Object.IsOfMpi =
        !Object.IsOwn &&
        (Before.count(Key) == 0
             ? !startsWithAny(Object.Name, {"libnccl", "libnvshmem"})
             : Object.DefinesMpi ||
                   startsWithAny(Object.Name,
                                 {"libmpi_cxx.", "libmpi_usempi", "libmpi_gtl_",
                                  "libmpichcxx", "libmpicxx", "libopen-pal.",
                                  "libopen-rte.", "libmca_common_", "libpmi",
                                  "libhwloc", "libhcoll.", "libfabric.",
                                  "libpsm2.", "libucc.", "libucm.", "libucp.",
                                  "libucs.", "libuct."}));
  MpiHasStarted = true;
}

bool namesCuda(std::string_view Text) {
  return has(Text, "libcuda.so") || has(Text, "libcudart.so");
}

std::string unseenRouteToGpu() {
  const std::string Caller = unseenCallerOfMpi();
  for (const auto &[Key, Object] : loadedObjects())
    if (Object.UsesGpu && !(Object.IsOfMpi && Caller.empty()))
      return blame(Object, "can use the GPU unseen") +
             (Object.IsOfMpi ? ", and " + Caller + " may call MPI directly"
                             : "");
  return unknownCudaCalls();
}

std::string unseenStateOnGpu() {
  static const bool NcclAllocates =
      anyImport(readOwnImports(),
                [](std::string_view Name) { return Name == "ncclMemAlloc"; });
  if (NcclAllocates)
    return "it has NCCL allocate device memory";
  // Between calls, these keep only plans, code, connections and scratch space.
  for (const auto &[Key, Object] : loadedObjects())
    if (Object.UsesGpu && !Object.IsOfMpi &&
        !startsWithAny(Object.Name,
                       {"libcublas.", "libcublasLt.", "libcufft.", "libcufftw.",
                        "libcusolver.", "libcusparse.", "libcutensor.",
                        "libnccl.", "libnpp", "libnvblas.", "libnvJitLink.",
                        "libnvrtc"}))
      return blame(Object, "may keep state of its own");
  return unknownCudaCalls();
}

std::string libraryThatJoinsProcesses() {
  for (const auto &[Key, Object] : loadedObjects())
    // A library whose file cannot be read shows no symbols.
    if (Object.DefinesMpi ||
        startsWithAny(Object.Name, {"libmpi", "libnccl", "libnvshmem"}))
      return Object.Name;
  return "";
}

std::string unseenUseDuringLaunch() {
  // MPI has no kernels, but it can receive into device memory.
  const std::string Caller = unseenCallerOfMpi();
  for (const auto &[Key, Object] : loadedObjects())
    if (!Object.IsOwn && (Object.UsesGpu || Object.DefinesMpi)) {
      if (!Caller.empty())
        return Caller + " may call MPI directly, and so have " + Object.Name +
               " use the GPU at the same time";
      if (programHasSecondThread())
        return "another thread could use the GPU through " + Object.Name +
               " at the same time";
      break;
    }
  return "";
}

uint64_t digestOfObjectAt(const void *Address) {
  std::vector<Range> ReadOnly;
  anyLoadedObject([&](const dl_phdr_info &Object) {
    ReadOnly.clear();
    for (unsigned Index = 0; Index < Object.dlpi_phnum; ++Index)
      if (const Elf64_Phdr &Part = Object.dlpi_phdr[Index];
          Part.p_type == PT_LOAD && (Part.p_flags & (PF_R | PF_W)) == PF_R)
        ReadOnly.push_back({Object.dlpi_addr + Part.p_vaddr, Part.p_filesz});
    return anyOf(ReadOnly, [&](const Range &Part) {
      return holds(Part, addressOf(Address));
    });
  });
  static auto *const Known = new std::map<uint64_t, Digest>;
  const auto [Entry, IsNew] = Known->try_emplace(ReadOnly.front().Start);
  if (IsNew)
    for (const Range &Part : ReadOnly)
      Entry->second =
          chain(Entry->second, digestOf(pointerTo(Part.Start), Part.Size));
  return Entry->second.Low;
}

} // namespace cuint
