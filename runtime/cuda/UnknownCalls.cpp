// The linker redirects calls by name, so a function that a later toolkit adds
// to the CUDA runtime is called unseen.
#include "cuda/LoadedObjects.h"

#include "cuda/Driver.h"
#include "host/OwnImports.h"

#include <cctype>

namespace cuint {
namespace {

/// The tables have all functions of this CUDA version and of earlier ones.
constexpr int NewestClassed = 13020;

/// All names in the tables, each between spaces.
constexpr std::string_view KnownNames = " "
#define CUINT_CALL(Name) #Name " "
#define CUINT_STREAM_CALL(Name, Suffix) #Name " " #Name #Suffix " "
#define CUINT_OLD_CALL(Name, Model) #Name " "
#define CUINT_OTHER_CALL(Name, Class) #Name " "
#define CUINT_KEEP(Name) #Name " "
#define CUINT_HOST_CALL(Name)
#include "intercept/Calls.def"
    ;

/// Whether Name is like cudaMalloc or __cudaRegisterVar.
bool isOfCudaRuntime(std::string_view Name) {
  if (Name.rfind("__", 0) == 0)
    Name.remove_prefix(2);
  return Name.size() > 4 && Name.rfind("cuda", 0) == 0 &&
         std::isupper(static_cast<unsigned char>(Name[4])) != 0;
}

struct CudaImports {
  bool HasSharedRuntime = false;
  /// One function that the tables lack, or null.
  const char *Unknown = nullptr;
};

CudaImports readCudaImports() {
  CudaImports Found;
  for (const OwnImports::Use &Each : readOwnImports().Uses) {
    // The wrappers call it, whether or not the program does.
    Found.HasSharedRuntime |= std::string_view(Each.Name) == "cudaFree";
    if (isOfCudaRuntime(Each.Name) &&
        KnownNames.find(" " + std::string(Each.Name) + " ") ==
            std::string_view::npos)
      Found.Unknown = Each.Name;
  }
  return Found;
}

} // namespace

std::string unknownCudaCalls() {
  static const CudaImports Imported = readCudaImports();
  if (Imported.Unknown)
    return std::string("it calls ") + Imported.Unknown +
           ", which this release of cuda-interruptify does not know";
  // A static link leaves no trace of which functions the program calls.
  const int Version = cudaRuntimeVersion();
  if (Imported.HasSharedRuntime || Version <= NewestClassed ||
      Version == CUINT_LISTED_TOOLKIT)
    return "";
  return "it may call functions of CUDA " + std::to_string(Version / 1000) +
         "." + std::to_string(Version % 1000 / 10) +
         " that this release of cuda-interruptify does not know (to rule that "
         "out, link it with -cudart shared)";
}

} // namespace cuint
