#include "Caches.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/xxhash.h"

#include <unistd.h>

using namespace llvm;

namespace interruptify {

Error provideForCache(const Installation &Home, Strings &NvccCommand) {
  const std::string Caller = trueNameOf("/proc/" + Twine(getppid()) + "/exe");
  if (Caller == "sccache")
    return createStringError(
        "sccache would run nvcc's steps by itself, and leave the kernels "
        "unprotected; use it for the host's compiler only, or use ccache");
  // ccache preprocesses only to make its key.
  if (Caller == "ccache" && is_contained(NvccCommand, "-E"))
    NvccCommand.insert(
        std::next(NvccCommand.begin()),
        {"-I" + Home.IncludeDirectory, "-include", "cuint/cache_key.h",
         "-DCUINT_OPTIONS=cuint_options_" +
             utohexstr(
                 xxh3_64bits(sys::Process::GetEnv("CUDA_INTERRUPTIFY_OPTIONS")
                                 .value_or("")))});
  return Error::success();
}

} // namespace interruptify
