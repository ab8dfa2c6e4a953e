#include "Toolkit.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace interruptify {
namespace {

/// The number that follows Prefix in one of the pass's flags, or 0.
unsigned numberAfter(StringRef Prefix, const Pass &Reading) {
  for (StringRef Flag : Reading.Flags)
    if (unsigned Number = 0;
        Flag.consume_front(Prefix) && !Flag.getAsInteger(10, Number))
      return Number;
  return 0;
}

} // namespace

Error checkToolkit(const NvccCommand &Command) {
  if (Command.Sources.empty() || Command.Sources.front().Passes.empty())
    return Error::success();
  const Pass &Reading = Command.Sources.front().Passes.front();
  const unsigned Major = numberAfter("-D__CUDACC_VER_MAJOR__=", Reading);
  const unsigned Minor = numberAfter("-D__CUDACC_VER_MINOR__=", Reading);
  if (Major == 0 || std::pair(Major, Minor) >= std::pair(12U, 2U))
    return Error::success();
  return createStringError(
      formatv("this nvcc is of CUDA {0}.{1}, whose programs cannot be "
              "protected; build with CUDA 12.2 or later",
              Major, Minor)
          .str());
}

} // namespace interruptify
