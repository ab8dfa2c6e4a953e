#include "interruptify/Driver/StandIn.h"

#include "Depfile.h"

#include "interruptify/Driver/Flags.h"
#include "interruptify/Rewrite/Rewrite.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"

using namespace llvm;

namespace interruptify {
namespace {

Expected<int> runAsIs(const Strings &Command) {
  Expected<ProcessResult> Run = runProcess(Command, Capture::Nothing);
  if (!Run)
    return Run.takeError();
  return Run->Status;
}

/// Where Source stands in Command as an input, or null.
std::string *findInput(Strings &Command, StringRef Source) {
  for (size_t Index = Command.size() - 1; Index > 0; --Index)
    if (Command[Index] == Source &&
        !is_contained({"-MT", "--dependency-target-name"}, Command[Index - 1]))
      return &Command[Index];
  return nullptr;
}

/// Writes Unit's copies below Directory, and puts the main one in Command.
Error substituteCopy(const Plan &Unit, StringRef Source, StringRef Directory,
                     Strings &Command) {
  std::string *Input = findInput(Command, Source);
  if (!Input)
    return createStringError("it is not named on the command line itself");
  Expected<Tree> Copies = rewriteTree(Unit);
  if (!Copies)
    return Copies.takeError();
  if (Error Problem = writeFiles(Copies->Files, Directory, Unit))
    return Problem;
  *Input = (Directory + "/" + Copies->MainFiles.front()).str();

  // This keeps the copy out of __BASE_FILE__ and the debug information. nvcc
  // hands the flag to a shell unquoted, so an unusual path goes without.
  const std::string Mapping =
      (Directory + "/=" + Source.drop_back(sys::path::filename(Source).size()))
          .str();
  if (all_of(Mapping, [](char C) {
        return isAlnum(C) || StringRef("+-./=_").contains(C);
      }))
    Command.insert(std::next(Command.begin()),
                   {"-Xcompiler", "-ffile-prefix-map=" + Mapping});
  return Error::success();
}

/// nvcc is the judge of the program: if the copies fail, the originals decide.
Expected<int> compile(const Strings &WithCopies, const Strings &WithOriginals,
                      const Reporter &User) {
  Expected<ProcessResult> Run = runProcess(WithCopies, Capture::Errors);
  if (!Run)
    return Run.takeError();
  if (Run->Status == 0) {
    User.NvccErrors << Run->Output;
    return 0;
  }
  Expected<int> Status = runAsIs(WithOriginals);
  if (Status && *Status == 0)
    User.Warn("the rewritten code did not compile, so the original was built "
              "and its kernels are unprotected; nvcc said:\n" +
              StringRef(Run->Output).rtrim());
  return Status;
}

} // namespace

Expected<int> standInForNvcc(const Installation &Home, const Strings &Command,
                             const Choices &Chosen, const Reporter &User) {
  // nvcc explains a bad command best itself.
  const std::optional<NvccCommand> Steps =
      expectedToOptional(queryNvcc(Command));
  if (!Steps || is_contained(Command, "--dryrun") ||
      is_contained(Command, "-dryrun"))
    return runAsIs(Command);

  Strings WithOriginals = Command;
  if (Steps->CompilesHostCode || !Steps->Sources.empty()) {
    const Strings Flags = compileFlags(Home, Steps->HostCompiler);
    WithOriginals.insert(std::next(WithOriginals.begin()), Flags.begin(),
                         Flags.end());
  }
  if (Steps->Links)
    append_range(WithOriginals, linkFlags(Home));
  if (Steps->Sources.empty())
    return runAsIs(WithOriginals);

  // Static, for the signal handler.
  static SmallString<128> Scratch;
  if (const std::error_code Problem =
          sys::fs::createUniqueDirectory("cuda-interruptify", Scratch))
    return createStringError("cannot create a temporary directory: " +
                             Problem.message());
  sys::SetInterruptFunction([] {
    std::ignore = sys::fs::remove_directories(Scratch);
    std::_Exit(1);
  });
  const scope_exit Cleanup([&] {
    if (const std::error_code Problem = sys::fs::remove_directories(Scratch))
      User.Warn("cannot remove '" + Scratch + "': " + Problem.message());
  });

  Strings WithCopies = WithOriginals;
  Strings Warnings;
  std::vector<Plan> Misread;
  bool Accepted = true;
  for (const auto &[Index, Source] : enumerate(Steps->Sources)) {
    Expected<Plan> Unit = analyse(Home, *Steps, Source);
    Error Problem = Unit.takeError();
    if (!Problem) {
      settle(*Unit, Chosen);
      Accepted &= User.Diagnose(*Unit);
      if (Unit->FirstError)
        Misread.push_back(*Unit);
      if (Unit->Kernels.empty() && Unit->Launches.empty())
        continue;
      Problem = substituteCopy(
          *Unit, Source.Path, (Scratch + "/" + Twine(Index)).str(), WithCopies);
    }
    if (Problem)
      Warnings.push_back("the kernels of '" + Source.Path +
                         "' are unprotected: " + toString(std::move(Problem)));
  }
  if (!Accepted)
    return 1;

  // With -run, a failure may be the program's own, and must not run it twice.
  Expected<int> Status = WithCopies == WithOriginals || Steps->RunsProgram
                             ? runAsIs(WithCopies)
                             : compile(WithCopies, WithOriginals, User);
  if (!Status || *Status != 0)
    return Status;
  for_each(Misread, User.DiagnoseOtherError);
  for_each(Warnings, User.Warn);
  for (const std::string &Depfile : Steps->DependencyFiles)
    if (sys::fs::is_regular_file(Depfile))
      if (Error Problem =
              dropCopiesFromDepfile(Depfile, sys::path::filename(Scratch)))
        return Problem;
  return 0;
}

} // namespace interruptify
