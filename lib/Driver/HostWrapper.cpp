#include "interruptify/Driver/HostWrapper.h"

#include "Linked.h"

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
  std::string Linked;
  bool CompilesCuda = false;
  bool LinksCxxLibrary = false;
  /// They must follow the runtime too: the linker drops a shared library that
  /// nothing before it needs, and the program may make only wrapped calls.
  Strings CudaRuntimes;
};

/// For NVIDIA's compilers, which list their steps in no known form.
Steps guessSteps(const Strings &Command) {
  const auto Has = [&](std::initializer_list<StringRef> Words) {
    return any_of(Command,
                  [&](StringRef Word) { return is_contained(Words, Word); });
  };
  const auto Names = [&](StringRef Endings) {
    return any_of(Command, [&](StringRef Word) {
      return Regex(("^[^-].*\\.(" + Endings + ")$").str()).match(Word);
    });
  };
  Steps Result;
  Result.CompilesCuda = Names("cu");
  Result.Links = Names("o|a|c|cc|cpp|cxx|[fF](90)?") &&
                 !Has({"-c", "-S", "-E", "-M", "-MM", "-r"});
  Result.Linked = outputOf(Command);
  return Result;
}

/// The compiler knows its own options best.
Steps stepsOf(Strings Command) {
  if (sys::path::filename(Command.front()).starts_with("nv"))
    return guessSteps(Command);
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
    Result.CompilesCuda |= is_contained(Words, "-fcuda-is-device");
    if (Regex("^collect2$|(^|-)ld(\\.[a-z]+)?$").match(Tool)) {
      Result.Links =
          !is_contained(Words, "-r") && !is_contained(Words, "--version");
      Result.Linked = outputOf(Words);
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
  return Regex("^(.*-)?(g\\+\\+|gcc|c\\+\\+|cc|CC|clang(\\+\\+)?|gfortran|"
               "icp?x|nv(c|c\\+\\+|fortran)|"
               "mpi(cc|CC|cxx|c\\+\\+|icp?x|f90|fort)(\\.openmpi|\\.mpich)?)"
               "(-[0-9.]+)?$")
      .match(sys::path::filename(Program));
}

Expected<int> wrapHostCompiler(const Installation &Home, Strings Command,
                               WarningSink Warn) {
  const Steps Planned = stepsOf(Command);
  if (Planned.CompilesCuda)
    return createStringError("kernels that " + Command.front() +
                             " compiles cannot be protected; compile the CUDA "
                             "sources with 'cuda-interruptify nvcc'");
  if (Planned.CompilesC) {
    // For the C API. The prefix's other headers must not hide the system's.
    Command.insert(std::next(Command.begin()),
                   {"-idirafter", Home.IncludeDirectory});
    const Strings Flags = hostFlags(Home, Command.front());
    Command.insert(std::next(Command.begin()), Flags.begin(), Flags.end());
  }
  if (Planned.Links) {
    append_range(Command, linkFlags(Home));
    append_range(Command, Planned.CudaRuntimes);
    if (!Planned.LinksCxxLibrary)
      Command.insert(Command.end(), {"-lstdc++", "-lm"});
  }
  Expected<int> Status = runForStatus(Command);
  if (Status && *Status == 0 && Planned.Links)
    warnIfNothingIsRewritten(Planned.Linked, Warn);
  return Status;
}

} // namespace interruptify
