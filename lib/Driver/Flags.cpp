#include "interruptify/Driver/Flags.h"

using namespace llvm;

namespace interruptify {

std::optional<std::string> zeroingFlag(const std::string &HostCompiler) {
  // GCC has it from version 12.
  const std::string Flag = "-ftrivial-auto-var-init=zero";
  const std::optional<ProcessResult> Trial = expectedToOptional(
      runProcess({HostCompiler, Flag, "-E", "-x", "c++", "/dev/null"},
                 Capture::Everything));
  return Trial && Trial->Status == 0 ? std::optional(Flag) : std::nullopt;
}

Strings compileFlags(const Installation &Home,
                     const std::string &HostCompiler) {
  Strings Flags{"-I" + Home.IncludeDirectory};
  if (const std::optional<std::string> Flag = zeroingFlag(HostCompiler))
    Flags.insert(Flags.end(), {"-Xcompiler", *Flag});
  return Flags;
}

Strings linkFlags(const Installation &Home) {
  Strings Flags{"-L" + Home.LibraryDirectory, "-lcuint", "-lpthread", "-ldl"};
  const auto Wrap = [&](const std::string &Name) {
    Flags.insert(Flags.end(), {"-Xlinker", "--wrap=" + Name});
  };
  // Wrapping a function that the toolkit lacks does no harm.

#define CUINT_KEEP(Name)                                                       \
  Flags.insert(Flags.end(), {"-Xlinker", "--undefined=" #Name});
#define CUINT_CALL(Name) Wrap(#Name);
#define CUINT_OLD_CALL(Name, Model) Wrap(#Name);
#define CUINT_OTHER_CALL(Name, Class) Wrap(#Name);
#define CUINT_HOST_CALL(Name) Wrap(#Name);
#define CUINT_STREAM_CALL(Name, Suffix)                                        \
  Wrap(#Name);                                                                 \
  Wrap(#Name #Suffix);
#include "intercept/Calls.def"
  return Flags;
}

} // namespace interruptify
