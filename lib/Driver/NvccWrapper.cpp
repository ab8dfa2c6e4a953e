#include "interruptify/Driver/NvccWrapper.h"

#include "Depfile.h"
#include "Inputs.h"
#include "Toolkit.h"

#include "interruptify/Driver/Flags.h"
#include "interruptify/Driver/Occupancy.h"
#include "interruptify/Rewrite/Rewrite.h"

#include "Linked.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"

using namespace llvm;

namespace interruptify {
namespace {

// Global, for the signal handler.
std::string Scratch;
Strings Depfiles;

/// nvcc writes depfiles early, so a compile that fails or is interrupted has
/// left some too, and make would ask for the copies ever after.
Error leaveNoTrace() {
  Error Problems = Error::success();
  for (const std::string &Depfile : Depfiles)
    if (sys::fs::is_regular_file(Depfile))
      Problems = joinErrors(
          std::move(Problems),
          dropCopiesFromDepfile(Depfile, sys::path::filename(Scratch)));
  if (const std::error_code Problem = sys::fs::remove_directories(Scratch))
    return joinErrors(std::move(Problems), createFileError(Scratch, Problem));
  return Problems;
}

/// Writes Unit's copies below Directory, and puts the main one in Command.
Error substituteCopy(const Plan &Unit, StringRef Source, StringRef Directory,
                     Strings &Command) {

  Expected<Tree> Copies = rewriteTree(Unit);
  if (!Copies)
    return Copies.takeError();
  if (Error Problem = writeFiles(Copies->Files, Directory, Unit))
    return Problem;
  if (Error Problem = replaceInput(
          Command, Source, (Directory + "/" + Copies->MainFiles.front()).str(),
          Directory))
    return Problem;

  if (Copies->HasForwarders)
    Command.insert(std::next(Command.begin()),
                   ("-I" + Directory + "/" + ForwardingDirectory).str());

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

bool hasRejectedKernel(const Plan &Unit) {
  return any_of(make_second_range(Unit.Kernels), [](const Kernel &Subject) {
    return verdictOn(Subject) == Verdict::Rejected;
  });
}

/// A command with copies in the place of its sources.
struct Rewritten {
  Strings Command;
  std::vector<Plan> Units{};
  Strings Warnings{};
};

Rewritten rewrite(const Installation &Home, const NvccCommand &Steps,
                  const Strings &Command, Choices Chosen, EditRange Range) {
  Chosen.IsPartOfProgram = true;
  Rewritten Result{Command};
  for (const auto &[Index, Source] : enumerate(Steps.Sources)) {
    const std::string Name =
        utostr(Index) + (Range == EditRange::Anywhere ? "" : "-own");
    const std::string Trials = Scratch + "/trial" + Name;
    Expected<Plan> Unit = analyse(Home, Steps, Source, Range, Trials);
    Error Problem = Unit.takeError();
    if (!Problem) {
      settle(*Unit, Chosen);
      fitSafepoints(Home, Steps, Source, Chosen, Trials, *Unit);
      Result.Units.push_back(*Unit);
      if (Unit->Kernels.empty() && Unit->Launches.empty() &&
          Unit->Exports.empty())
        continue;
      Problem = substituteCopy(*Unit, Source.Path, Scratch + "/" + Name,
                               Result.Command);
    }
    if (Problem)
      Result.Warnings.push_back(
          "the kernels of '" + Source.Path +
          "' are unprotected: " + toString(std::move(Problem)));
  }
  return Result;
}

bool editsLibrary(const Plan &Unit) {
  return any_of(make_second_range(Unit.Files),
                [](const SourceFile &Each) { return Each.IsLibrary; });
}

/// Spares host-pass a parse of each CUDA source: see cc1.sh.
void tellOfScratch(ArrayRef<Plan> Units, const NvccCommand &Steps) {
  const bool HasNone = Units.size() == Steps.Sources.size() &&
                       none_of(Units, [](const Plan &Each) {
                         return Each.HasScratch || Each.FirstError;
                       });
  setenv("INTERRUPTIFY_SCRATCH", HasNone ? "none" : "some", 1);
}

} // namespace

Expected<int> wrapNvcc(const Installation &Home, const Strings &Command,
                       const Choices &Chosen, const Reporter &User) {
  // nvcc explains a bad command best itself.
  const std::optional<NvccCommand> Steps =
      expectedToOptional(queryNvcc(Command));
  if (!Steps || is_contained(Command, "--dryrun") ||
      is_contained(Command, "-dryrun"))
    return runForStatus(Command);
  if (Error Problem = checkToolkit(*Steps))
    return Problem;

  Strings WithOriginals = Command;
  if (Steps->CompilesHostCode || !Steps->Sources.empty()) {
    const Strings Flags = compileFlags(Home, Steps->HostCompiler);
    WithOriginals.insert(std::next(WithOriginals.begin()), Flags.begin(),
                         Flags.end());
  }
  if (Steps->Links)
    append_range(WithOriginals, linkFlags(Home));
  if (Steps->Sources.empty() && Steps->CompilesCuda)
    User.Warn(Notice::UnprotectedFile,
              "this command's kernels are unprotected: its sources do not show "
              "in the output of nvcc --dryrun; try it with fewer options");
  if (Steps->Sources.empty()) {
    Expected<int> Status = runForStatus(WithOriginals);
    if (Status && *Status == 0 && Steps->Links)
      warnIfNothingIsRewritten(Steps->Linked, User.Warn);
    return Status;
  }

  SmallString<128> Made;
  if (const std::error_code Problem =
          sys::fs::createUniqueDirectory("cuda-interruptify", Made))
    return createStringError("cannot create a temporary directory: " +
                             Problem.message());
  Scratch = Made.str();
  Depfiles = Steps->DependencyFiles;
  sys::SetInterruptFunction([] {
    consumeError(leaveNoTrace());
    std::_Exit(1);
  });
  const scope_exit Cleanup([&] {
    if (Error Problem = leaveNoTrace())
      User.Warn(Notice::CannotWrite, toString(std::move(Problem)));
  });

  Rewritten Copies =
      rewrite(Home, *Steps, WithOriginals, Chosen, EditRange::Anywhere);
  const auto Report = [&] {
    User.Diagnose(Copies.Units);
    for (const std::string &Message : Copies.Warnings)
      User.Warn(Notice::UnprotectedFile, Message);
  };
  if (any_of(Copies.Units, hasRejectedKernel)) {
    Report();
    return 1;
  }
  tellOfScratch(Copies.Units, *Steps);
  // With -run, a failure may be the program's own, and must not run it twice.
  if (Steps->RunsProgram) {
    Report();
    return runForStatus(Copies.Command);
  }

  Expected<ProcessResult> Run = runProcess(Copies.Command, Capture::Errors);
  if (Run && Run->Status != 0 && Copies.Command != WithOriginals) {
    // nvcc is the judge of the program: if the copies fail, the originals
    // decide. Of code that does not compile, the user needs only nvcc's
    // account.
    if (Expected<int> Status = runForStatus(WithOriginals);
        !Status || *Status != 0)
      return Status;
    const std::string Advice = "; mend what nvcc says here, if you can:\n" +
                               StringRef(Run->Output).rtrim().str();
    if (any_of(Copies.Units, editsLibrary)) {
      Copies =
          rewrite(Home, *Steps, WithOriginals, Chosen, EditRange::OwnKernels);
      if (Run = runProcess(Copies.Command, Capture::Errors);
          Run && Run->Status != 0)
        consumeError(runProcess(WithOriginals, Capture::Errors).takeError());
    }
    User.Warn(Notice::UnprotectedFile,
              (Run && Run->Status == 0
                   ? "the rewritten system headers did not compile, so their "
                     "kernels are left alone"
                   : "the rewritten code did not compile, so the original was "
                     "built and its kernels are unprotected") +
                  Advice);
    if (Run)
      *Run = {};
  }
  if (!Run)
    return Run.takeError();
  User.NvccErrors << Run->Output;
  if (Run->Status == 0)
    Report();
  return Run->Status;
}

} // namespace interruptify
