#include "interruptify/Driver/HostWrapper.h"

#include "interruptify/Driver/Flags.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

namespace interruptify {
namespace {

struct Steps {
  bool CompilesC = false;
  /// An executable or a shared library.
  bool Links = false;
  bool LinksCxxLibrary = false;
  /// They must follow the runtime too: the linker drops a shared library that
  /// nothing before it needs, and the program may make only wrapped calls.
  Strings CudaRuntimes;
};

/// The compiler knows its own options best.
Steps stepsOf(Strings Command) {
  Command.emplace_back("-###");
  const std::optional<ProcessResult> Run =
      expectedToOptional(runProcess(Command, Capture::Everything));
  Steps Result;
  if (!Run || Run->Status != 0)
    return Result;
  for (const StringRef Line : split(Run->Output, '\n')) {
    const Strings Words = splitWords(Line);
    if (!Line.starts_with(" ") || Words.size() < 2)
      continue;
    const StringRef Tool = sys::path::filename(Words[0]);
    Result.CompilesC |= Tool.starts_with("cc1") || Words[1] == "-cc1";
    if (Regex("^collect2$|(^|-)ld(\\.[a-z]+)?$").match(Tool)) {
      Result.Links =
          !is_contained(Words, "-r") && !is_contained(Words, "--version");
      Result.LinksCxxLibrary = is_contained(Words, "-lstdc++");
      copy_if(Words, std::back_inserter(Result.CudaRuntimes),
              [](StringRef Word) {
                return Word == "-lcudart" ||
                       sys::path::filename(Word).starts_with("libcudart.so");
              });
    }
  }
  return Result;
}

} // namespace

bool namesHostCompiler(StringRef Program) {
  return Regex("^(.*-)?(g\\+\\+|gcc|c\\+\\+|cc|clang(\\+\\+)?|gfortran|"
               "icp?x|mpi(cc|CC|cxx|c\\+\\+|f90|fort)(\\.openmpi|\\.mpich)?)(-["
               "0-9.]+)?$")
      .match(sys::path::filename(Program));
}

Expected<int> wrapHostCompiler(const Installation &Home, Strings Command) {
  const Steps Planned = stepsOf(Command);
  if (Planned.CompilesC) {
    // For the C API. The prefix's other headers must not hide the system's.
    Command.insert(std::next(Command.begin()),
                   {"-idirafter", Home.IncludeDirectory});
    const Strings Flags = zeroingFlags(Home, Command.front());
    Command.insert(std::next(Command.begin()), Flags.begin(), Flags.end());
  }
  if (Planned.Links) {
    append_range(Command, linkFlags(Home));
    append_range(Command, Planned.CudaRuntimes);
    if (!Planned.LinksCxxLibrary)
      Command.insert(Command.end(), {"-lstdc++", "-lm"});
  }
  return runForStatus(Command);
}

} // namespace interruptify
