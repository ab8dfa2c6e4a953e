#include "interruptify/Driver/Flags.h"

using namespace llvm;

namespace interruptify {

Strings compileFlags(const Installation &Home,
                     const std::string &HostCompiler) {
  Strings Flags{"-I" + Home.IncludeDirectory};
  // Fields that a program never sets would otherwise look like other inputs to
  // a rerun. GCC has this option from version 12.
  const std::string ZeroLocals = "-ftrivial-auto-var-init=zero";
  const std::optional<ProcessResult> Trial = expectedToOptional(
      runProcess({HostCompiler, ZeroLocals, "-E", "-x", "c++", "/dev/null"},
                 Capture::Everything));
  if (Trial && Trial->Status == 0)
    Flags.insert(Flags.end(), {"-Xcompiler", ZeroLocals});
  return Flags;
}

Strings linkFlags(const Installation &Home) {
  Strings Flags{"-L" + Home.LibraryDirectory, "-lcuint", "-lpthread"};
  const auto Wrap = [&](const std::string &Name) {
    Flags.insert(Flags.end(), {"-Xlinker", "--wrap=" + Name});
  };
  // Wrapping a function that the toolkit lacks does no harm.
#define CUINT_CUDA13(Entry) Entry
#define CUINT_CALL(Name) Wrap(#Name);
#define CUINT_HOST_CALL(Name) Wrap(#Name);
#define CUINT_STREAM_CALL(Name, Suffix)                                        \
  Wrap(#Name);                                                                 \
  Wrap(#Name #Suffix);
#include "intercept/Calls.def"
  return Flags;
}

} // namespace interruptify
