#include "interruptify/Driver/Flags.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace interruptify {
namespace {

bool takesFlags(const std::string &HostCompiler, const Strings &Flags) {
  Strings Command{HostCompiler, "-E", "-x", "c++", "/dev/null"};
  append_range(Command, Flags);
  const std::optional<ProcessResult> Trial =
      expectedToOptional(runProcess(Command, Capture::Everything));
  return Trial && Trial->Status == 0;
}

/// nvcc splits the value of -Xcompiler at commas, and hands it to a shell.
std::string escapeForNvcc(StringRef Flag) {
  std::string Escaped;
  for (const char Letter : Flag) {
    if (isASCII(Letter) && !isAlnum(Letter) &&
        !StringRef("+-./=_").contains(Letter))
      Escaped += Letter == ',' ? "\\" : "\\\\";
    Escaped += Letter;
  }
  return Escaped;
}

} // namespace

Strings hostFlags(const Installation &Home, const std::string &HostCompiler) {
  // GCC has it from version 12.
  const std::string Zero = "-ftrivial-auto-var-init=zero";
  const std::string Pass =
      "-B" + Home.LibraryDirectory + "/cuda-interruptify/gcc/";
  // Clang runs no cc1 that -B could replace, but has a limit from version 18.
  for (const Strings &Flags :
       {Strings{Zero, "-ftrivial-auto-var-init-max-size=4096"},
        Strings{Zero, Pass}, Strings{Pass}})
    if (takesFlags(HostCompiler, Flags))
      return Flags;
  return {};
}

Strings compileFlags(const Installation &Home,
                     const std::string &HostCompiler) {
  Strings Flags{"-I" + Home.IncludeDirectory};
  for (const std::string &Flag : hostFlags(Home, HostCompiler))
    Flags.insert(Flags.end(), {"-Xcompiler", escapeForNvcc(Flag)});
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
