#include "HostCompiler.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;

namespace interruptify {

HostDefaults askHostCompiler(const std::string &Compiler, const Pass &Reading) {
  // What CPATH names counts as the user's, and Clang reads that itself.
  Strings Command{"env", "CPATH=", Compiler, "-dM",      "-E",
                  "-v",  "-x",     "c++",    "/dev/null"};
  for (const StringRef Flag : Reading.Flags)
    if (Flag.starts_with("-m") || Flag.starts_with("--sysroot=") ||
        Flag == "-ffast-math" || Flag == "-Ofast")
      Command.emplace_back(Flag);
  const std::optional<ProcessResult> Run =
      expectedToOptional(runProcess(Command, Capture::Everything));
  HostDefaults Result;
  if (!Run)
    return Result;
  for (StringRef Line : split(Run->Output, '\n')) {
    if (Line.consume_front("#define "))
      Result.Macros.emplace_back(Line.split(' '));
    else if (Line.consume_front(" ") && Line.starts_with("/") &&
             sys::fs::is_directory(Line))
      Result.SearchPath.emplace_back(Line);
  }
  return Result;
}

} // namespace interruptify
