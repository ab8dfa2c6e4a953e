#include "host/StaticVariables.h"

#include "host/ObjectFile.h"
#include "host/ProgramLibraries.h"
#include "host/RuntimeCopies.h"
#include "support/Algorithms.h"
#include "support/Log.h"

namespace cuint {
namespace {

bool isLibrarySymbol(std::string_view Symbol) {
  const auto Has = [&](std::string_view Part) {
    return Symbol.find(Part) != std::string_view::npos;
  };
  if (Has("cuint") || Has("__device_stub") || Has("__nv_") || Has("nvtx"))
    return true;
  // A Fortran module's variables have reserved names too.
  if (!startsWithAny(Symbol, {"_Z"}))
    return startsWithAny(Symbol, {"_", "libcu"}) && !Has("_MOD_");
  // What follows these letters is the outermost namespace. A guard changes with
  // its variable.
  Symbol.remove_prefix(
      std::min(Symbol.find_first_not_of("_ZNK"), Symbol.size()));
  return startsWithAny(Symbol, {"GV", "St", "9__gnu_cxx", "4cuda", "6thrust",
                                "3cub", "6Kokkos", "4RAJA", "4camp"});
}

} // namespace

std::vector<StaticVariable> programStatics() {
  struct Loaded {
    ObjectImage Image;
    uint64_t Base;
    uint64_t ThreadBlock;
  };
  std::vector<Loaded> Objects;
  anyLoadedObject([&](const dl_phdr_info &Each) {
    if (hasRuntimeCopy(Each))
      Objects.push_back(
          {imageOf(Each), Each.dlpi_addr, addressOf(Each.dlpi_tls_data)});
    return false;
  });
  std::vector<StaticVariable> Found;
  for (const auto &[Image, Base, ThreadBlock] : Objects) {
    const std::vector<ObjectFile::Variable> All = ObjectFile(Image).variables();
    if (All.empty() && isOwnObject(Image.Path.c_str()))
      throw Failure("the program has been stripped of its symbols");
    for (const auto &[Symbol, Offset, Size, IsThreadLocal] : All)
      if (!isLibrarySymbol(Symbol) && (!IsThreadLocal || ThreadBlock != 0))
        Found.push_back({Symbol,
                         {(IsThreadLocal ? ThreadBlock : Base) + Offset, Size},
                         IsThreadLocal});
  }
  return Found;
}

std::vector<StaticVariable> libraryStatics() {
  std::vector<StaticVariable> Found;
  for (const dl_phdr_info &Each : programLibraries())
    for (const Range &Part : variablesOfLibrary(Each))
      Found.push_back({Each.dlpi_name, Part, Each.dlpi_tls_modid != 0});
  return Found;
}

} // namespace cuint
