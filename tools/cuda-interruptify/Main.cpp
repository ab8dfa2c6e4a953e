#include "CommandLine.h"
#include "Locate.h"
#include "Report.h"
#include "Sources.h"

#include "interruptify/Driver/Flags.h"
#include "interruptify/Driver/HostWrapper.h"
#include "interruptify/Driver/NvccWrapper.h"
#include "interruptify/Rewrite/Rewrite.h"

#include "Caches.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"

using namespace llvm;
using namespace interruptify;

namespace {

std::string quoteForShell(StringRef Word) {
  std::string Quoted;
  for (const char Letter : Word) {
    if (isASCII(Letter) && !isAlnum(Letter) &&
        !StringRef("+,-./:=@_").contains(Letter))
      Quoted += '\\';
    Quoted += Letter;
  }
  return Quoted;
}

Expected<int> printFlags(const Installation &Home, const Request &Asked) {
  Strings Flags;
  if (Asked.CompileFlags) {
    // The flags depend on the host compiler, which -ccbin may choose.
    Expected<std::string> Nvcc = findNvcc();
    Expected<NvccCommand> Command =
        Nvcc ? queryNvccForFlags(*Nvcc, Asked.Compiler) : Nvcc.takeError();
    if (!Command)
      return failure(Notice::CompilerFailed, Command.takeError());
    Flags = compileFlags(Home, Command->HostCompiler);
  }
  if (Asked.LinkFlags)
    append_range(Flags, linkFlags(Home));
  outs() << join(map_range(Flags, quoteForShell), " ") << '\n';
  return 0;
}

/// Only for kernels that the user has named, and so expects to have them.
void warnOfMissingSafepoints(const Summary &All, const Choices &Chosen) {
  for (const Kernel *Subject : make_second_range(All.Kernels))
    if (Subject->Stops && safepointsIn(*Subject) == 0 &&
        any_of(Chosen.WithSafepoints,
               [&](StringRef Name) { return namesKernel(Name, *Subject); }))
      warn(Notice::NoSafepoint,
           "kernel '" + Subject->Name +
               "' gets no safepoint: " + Subject->Stops->Misses.front().Reason);
}

Expected<int> wrapCompiler(const Installation &Home, Request Asked) {
  if (Asked.What == Action::WrapHostCompiler)
    return wrapHostCompiler(Home, Asked.Compiler, warn);
  Expected<std::string> Nvcc = findNvcc(Asked.Compiler.front());
  if (!Nvcc)
    return Nvcc.takeError();
  Asked.Compiler.front() = *Nvcc;
  if (Error Problem = provideForCache(Home, Asked.Compiler))
    return Problem;
  return wrapNvcc(Home, Asked.Compiler, Asked.Chosen,
                  {[&](ArrayRef<Plan> Units) {
                     diagnose(Units);
                     warnOfMissingSafepoints(summarise(Units), Asked.Chosen);
                   },
                   warn, errs()});
}

void warnOfIdleNames(StringRef Option, const Strings &Names,
                     const Summary &All) {
  for (const std::string &Name : Names)
    if (none_of(make_second_range(All.Kernels), [&](const Kernel *Subject) {
          return namesKernel(Name, *Subject);
        }))
      warn(Notice::UnusedName,
           Option + "=" + Name +
               " matches no kernel; --check lists their names");
}

Error writeOutput(ArrayRef<Plan> Units, const Request &Asked) {
  if (Asked.What == Action::RewriteTree) {
    Expected<Tree> Copies = rewriteTree(Units);
    return Copies ? writeFiles(Copies->Files, Asked.Output, Units)
                  : Copies.takeError();
  }
  Expected<std::string> Text = rewriteMainFile(Units.front());
  return Text ? writeFiles({{Asked.Output, *Text}}, "", Units)
              : Text.takeError();
}

Expected<int> processFiles(const Installation &Home, const Request &Asked) {
  Expected<std::vector<Plan>> Units = analyseSources(Home, Asked);
  if (!Units)
    return Units.takeError();
  const Summary All = summarise(*Units);
  const bool Accepted = diagnose(*Units);
  warnOfMissingSafepoints(All, Asked.Chosen);
  warnOfIdleNames("--exclude", Asked.Chosen.Excluded, All);
  warnOfIdleNames("--assume-independent", Asked.Chosen.AssumedIndependent, All);
  warnOfIdleNames("--safepoints", Asked.Chosen.WithSafepoints, All);
  if (All.Kernels.empty() && All.Launches.empty())
    warn(
        Notice::NoKernels,
        "no kernels or launches in '" +
            (Asked.Files.empty() ? Asked.Database : join(Asked.Files, "', '")) +
            "', so there is nothing to protect");

  if (Asked.What == Action::Check)
    (Asked.Json ? printJson : printText)(All, outs());
  else if (Accepted)
    if (Error Problem = writeOutput(*Units, Asked))
      return failure(Notice::CannotWrite, std::move(Problem));
  return Accepted ? 0 : 1;
}

Expected<int> run(ArrayRef<const char *> Words) {
  Expected<Request> Asked = parseCommandLine(Words);
  if (!Asked)
    return Asked.takeError();
  // Compilers may be run in a database entry's directory.
  if (const char *Temporary = getenv("TMPDIR"); Temporary && *Temporary)
    setenv("TMPDIR", fullPath(Temporary).c_str(), 1);
  const Installation Home = findInstallation();
  switch (Asked->What) {
  case Action::Help:
    outs() << helpText();
    return 0;
  case Action::Version:
    outs() << "cuda-interruptify " CUINT_VERSION " (LLVM " LLVM_VERSION_STRING
              ")\n";
    return 0;
  case Action::PrintFlags:
    return printFlags(Home, *Asked);
  case Action::WrapNvcc:
  case Action::WrapHostCompiler: {
    Expected<int> Status = wrapCompiler(Home, std::move(*Asked));
    if (!Status)
      return failure(Notice::CompilerFailed, Status.takeError());
    return Status;
  }
  default:
    return processFiles(Home, *Asked);
  }
}

} // namespace

int main(int Count, const char **Words) {
  Expected<int> Status = run({Words, static_cast<size_t>(Count)});
  outs().flush();
  if (Status && outs().has_error())
    Status = failure(Notice::CannotWrite, "cannot write to standard output: " +
                                              outs().error().message());
  outs().clear_error();
  if (Status)
    return *Status;
  printError(Status.takeError());
  return 1;
}
