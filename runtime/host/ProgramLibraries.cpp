#include "host/ProgramLibraries.h"

#include "host/ObjectFile.h"
#include "host/OwnImports.h"
#include "host/ProgramHeap.h"
#include "host/ProgramThreads.h"
#include "host/RuntimeCopies.h"
#include "host/Signals.h"
#include "support/Algorithms.h"
#include "support/Clock.h"

#include <atomic>
#include <cstring>
#include <dlfcn.h>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

extern "C" void *threadLocalAddress(void *Index) asm("__tls_get_addr");

namespace cuint {
namespace {

ImportChooser LibraryChooser = nullptr;
Range CppLibrary{};
std::mutex LibrariesLock;
std::set<std::string> *LibraryPaths = nullptr;
std::atomic<uint64_t> LibraryChanges{0};
/// Whether one of the libraries imports dlopen.
std::atomic<bool> HasLoader{false};
std::atomic<bool> HasThreadStarter{false};
/// The objects at the last search for that one's plug-ins.
std::vector<uint64_t> *SeenObjects = nullptr;

bool leavesResultsAlone(std::string_view Path) {
  return startsWithAny(
      Path.substr(Path.rfind('/') + 1),
      {// The system and the languages.
       "ld-", "linux-vdso", "libc.", "libc-", "libm.", "libm-", "libdl",
       "librt", "libpthread", "libgcc_s", "libstdc++", "libc++", "libgfortran",
       "libgomp", "libomp", "libiomp", "libtbb", "libasan", "libtsan",
       "libubsan", "libpython", "libnss_",
       // The GPU.
       "libcuda", "libcublas", "libcufft", "libcurand", "libcusolver",
       "libcusparse", "libcutensor", "libnpp", "libnv", "libnccl", "libkokkos",
       "libRAJA",
       // Output and arithmetic.
       "libhdf5", "libnetcdf", "libpnetcdf", "libadios", "libsilo", "libz.",
       "libpng", "libblas", "libopenblas", "liblapack", "libmkl", "libfftw",
       // MPI.
       "libmpi", "libopen-", "mca_", "libmca_", "libucp.", "libucs.", "libucs_",
       "libuct.", "libuct_", "libucm.", "libucm_", "libpmix.", "libfabric.",
       "libevent-", "libevent_core", "libevent_pthreads"});
}

std::set<std::string> pathsOfLibraries() {
  const std::lock_guard<std::mutex> Held(LibrariesLock);
  return LibraryPaths ? *LibraryPaths : std::set<std::string>();
}

int countedDlclose(void *Handle) {
  LibraryChanges += isInProgram() ? 1 : 0;
  static auto *const Close =
      reinterpret_cast<decltype(dlclose) *>(importedFunction("dlclose"));
  return Close(Handle);
}

void *chooseImport(const char *Name) {
  return std::string_view(Name) == "dlclose"
             ? reinterpret_cast<void *>(countedDlclose)
             : LibraryChooser(Name);
}

/// Lists the addresses of the Imports, as Find gives them.
template <typename Callable>
std::vector<uint64_t> addressesOf(const OwnImports &Imports, Callable Find) {
  std::vector<uint64_t> Addresses;
  for (const OwnImports::Use &Each : Imports.Uses)
    if (!startsWithAny(Each.Name, {"MPI_", "cuda"}))
      Addresses.push_back(addressOf(Find(Each.Name)));
  return Addresses;
}

void addLibrary(const dl_phdr_info &Object, const OwnImports &Imports) {
  redirectImportsOf(Object, chooseImport);
  noteBlocksReachedFrom(variablesOfLibrary(Object));
  if (usesAny(Imports, {"pthread_setspecific"})) {
    attributeThreadValues(extentOf(Object).Start);
    const std::vector<uint64_t> Values = programThreadValues(true);
    noteBlocksReachedFrom({{addressOf(Values.data()), Values.size() * 8}});
  }
  if (usesAny(Imports, {"dlopen"}))
    HasLoader = true;
  if (usesAny(Imports, {"pthread_create", "thrd_create",
                        "_ZNSt6thread15_M_start_thread"}))
    HasThreadStarter = true;
  const std::lock_guard<std::mutex> Held(LibrariesLock);
  LibraryChanges += LibraryPaths->insert(Object.dlpi_name).second ? 1 : 0;
}

/// Adds the libraries that hold the Pending addresses, and all that they call.
void addLibrariesAt(std::vector<uint64_t> Pending) {
  const uint64_t Allocator = addressOf(importedFunction("malloc"));
  std::set<uint64_t> Visited;
  while (!Pending.empty()) {
    const std::optional<dl_phdr_info> Object = objectAt(Pending.back());
    Pending.pop_back();
    if (!Object || !Visited.insert(Object->dlpi_addr).second ||
        Object->dlpi_name[0] == '\0' || leavesResultsAlone(Object->dlpi_name) ||
        hasRuntimeCopy(*Object) || holds(extentOf(*Object), Allocator))
      continue;
    const OwnImports Imports = importsOf(*Object);
    addLibrary(*Object, Imports);
    void *const Handle = dlopen(Object->dlpi_name, RTLD_LAZY | RTLD_NOLOAD);
    const std::vector<uint64_t> Called =
        addressesOf(Imports, [&](const char *Name) {
          void *const Global = importedFunction(Name);
          return Global ? Global : dlsym(Handle, Name);
        });
    Pending.insert(Pending.end(), Called.begin(), Called.end());
    if (Handle)
      dlclose(Handle);
  }
  // A weak import that nothing defines is not the program's error.
  dlerror();
}

std::vector<uint64_t> startsOfLoadedObjects() {
  std::vector<uint64_t> Starts;
  anyLoadedObject([&](const dl_phdr_info &Object) {
    Starts.push_back(extentOf(Object).Start);
    return false;
  });
  return Starts;
}

// A library's dlopen cannot be replaced, since the search depends on its
// caller. So any object that has come since the start may be its plug-in.
void addPlugInsOfLibraries() {
  if (!HasLoader)
    return;
  std::vector<uint64_t> Starts = startsOfLoadedObjects();
  const std::vector<uint64_t> Before = std::exchange(*SeenObjects, Starts);
  eraseIf(Starts, [&](uint64_t Each) { return isAmong(Each, Before); });
  if (!Starts.empty())
    addLibrariesAt(std::move(Starts));
}

} // namespace

void watchProgramLibraries(ImportChooser Choose) {
  const OutsideProgram Scope;
  LibraryChooser = Choose;
  LibraryPaths = new std::set<std::string>;
  SeenObjects = new std::vector<uint64_t>(startsOfLoadedObjects());
  redirectImports(chooseImport);
  std::optional<dl_phdr_info> Standard;
  anyLoadedObject([&](const dl_phdr_info &Object) {
    if (std::strstr(Object.dlpi_name, "/libstdc++.so"))
      Standard = Object;
    return Standard.has_value();
  });
  if (Standard) {
    CppLibrary = extentOf(*Standard);
    redirectImportsOf(*Standard, chooseImport);
  }
  addLibrariesAt(addressesOf(readOwnImports(), importedFunction));
}

void addProgramLibrary(void *Handle) {
  if (link_map *Library = nullptr;
      LibraryPaths &&
      dlinfo(Handle, RTLD_DI_LINKMAP, static_cast<void *>(&Library)) == 0)
    addLibrariesAt({addressOf(Library->l_ld)});
}

std::vector<dl_phdr_info> programLibraries() {
  addPlugInsOfLibraries();
  const std::set<std::string> Paths = pathsOfLibraries();
  std::vector<dl_phdr_info> Found;
  anyLoadedObject([&](const dl_phdr_info &Object) {
    if (Paths.count(Object.dlpi_name) != 0)
      Found.push_back(Object);
    return false;
  });
  return Found;
}

bool belongsToProgram(uint64_t Address) {
  const std::optional<dl_phdr_info> Object = objectAt(Address);
  return Object && (hasRuntimeCopy(*Object) ||
                    pathsOfLibraries().count(Object->dlpi_name) != 0);
}

bool isInProgramLibrary(uint64_t Address) {
  const std::optional<dl_phdr_info> Object = objectAt(Address);
  return Object && pathsOfLibraries().count(Object->dlpi_name) != 0;
}

bool librariesStartThreads() { return HasThreadStarter; }

bool isInCppLibrary(uint64_t Address) { return holds(CppLibrary, Address); }

uint64_t changesToLibraries() {
  addPlugInsOfLibraries();
  return LibraryChanges;
}

std::vector<Range> variablesOfLibrary(const dl_phdr_info &Library) {
  std::vector<Range> Parts = ObjectFile(imageOf(Library)).data();
  for (Range &Each : Parts)
    Each.Start += Library.dlpi_addr;
  // A plug-in's thread-local block is made at its first use, such as this.
  std::array<size_t, 2> ModuleAndOffset{Library.dlpi_tls_modid, 0};
  for (unsigned Index = 0; Index < Library.dlpi_phnum; ++Index)
    if (const Elf64_Phdr &Part = Library.dlpi_phdr[Index];
        Part.p_type == PT_TLS && Part.p_memsz != 0)
      Parts.push_back(
          {addressOf(threadLocalAddress(&ModuleAndOffset)), Part.p_memsz});
  return Parts;
}

} // namespace cuint
