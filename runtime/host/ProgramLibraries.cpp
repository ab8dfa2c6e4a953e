#include "host/ProgramLibraries.h"

#include "host/ObjectFile.h"
#include "host/OwnImports.h"
#include "host/RuntimeCopies.h"
#include "support/Algorithms.h"

#include <dlfcn.h>
#include <set>

namespace cuint {

static bool leavesResultsAlone(std::string_view Path) {
  return startsWithAny(
      Path.substr(Path.rfind('/') + 1),
      {"ld-",         "linux-vdso",  "libc.",       "libc-",       "libm.",
       "libm-",       "libdl",       "librt",       "libpthread",  "libgcc_s",
       "libstdc++",   "libc++",      "libgfortran", "libgomp",     "libomp",
       "libiomp",     "libtbb",      "libasan",     "libtsan",     "libubsan",
       "libpython",   "libcuda",     "libcublas",   "libcufft",    "libcurand",
       "libcusolver", "libcusparse", "libcutensor", "libnpp",      "libnv",
       "libnccl",     "libmpi",      "libopen-",    "libkokkos",   "libRAJA",
       "libhdf5",     "libnetcdf",   "libpnetcdf",  "libadios",    "libsilo",
       "libz.",       "libpng",      "libblas",     "libopenblas", "liblapack",
       "libmkl",      "libfftw"});
}

std::vector<dl_phdr_info> programLibraries() {
  const OutsideProgram Scope;
  std::set<std::string> Paths;
  for (const OwnImports::Use &Each : readOwnImports().Uses)
    if (Dl_info Place{}; !startsWithAny(Each.Name, {"MPI_", "cuda"}) &&
                         dladdr(importedFunction(Each.Name), &Place) != 0 &&
                         !leavesResultsAlone(Place.dli_fname))
      Paths.insert(Place.dli_fname);
  if (Dl_info Allocator{}; dladdr(importedFunction("malloc"), &Allocator) != 0)
    Paths.erase(Allocator.dli_fname);
  std::vector<dl_phdr_info> Found;
  anyLoadedObject([&](const dl_phdr_info &Object) {
    if (Paths.count(Object.dlpi_name) != 0 && !hasRuntimeCopy(Object))
      Found.push_back(Object);
    return false;
  });
  return Found;
}

} // namespace cuint
