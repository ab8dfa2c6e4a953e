#include "CommandLine.h"
#include "Report.h"

#include "interruptify/Driver/Flags.h"
#include "interruptify/Driver/StandIn.h"
#include "interruptify/Rewrite/Rewrite.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/WithColor.h"

using namespace llvm;
using namespace interruptify;

namespace {

constexpr StringLiteral ToolName = "cuda-interruptify";

void warn(const Twine &Message) {
  WithColor::warning(errs(), ToolName) << Message << '\n';
}

Installation findInstallation(const char *Argv0) {
  const std::string Self =
      sys::fs::getMainExecutable(Argv0, reinterpret_cast<void *>(&warn));
  const std::string Prefix =
      sys::path::parent_path(sys::path::parent_path(Self)).str();
  return {Prefix + "/include", Prefix + "/lib", CUINT_CLANG_RESOURCE_DIR};
}

/// The one on PATH, or else the one that built the runtime.
std::string defaultNvcc() {
  return sys::findProgramByName("nvcc") ? "nvcc" : CUINT_NVCC;
}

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
    Expected<NvccCommand> Command =
        queryNvccForFile(defaultNvcc(), "/dev/null", Asked.Nvcc);
    if (!Command)
      return Command.takeError();
    Flags = compileFlags(Home, Command->HostCompiler);
  }
  if (Asked.LinkFlags)
    append_range(Flags, linkFlags(Home));
  outs() << join(map_range(Flags, quoteForShell), " ") << '\n';
  return 0;
}

Expected<int> standIn(const Installation &Home, Request Asked) {
  if (Asked.Nvcc.front() == "nvcc")
    Asked.Nvcc.front() = defaultNvcc();
  const auto Diagnose = [](const Plan &Unit) {
    return diagnose(summarise(Unit));
  };
  return standInForNvcc(Home, Asked.Nvcc, Asked.Chosen,
                        {Diagnose, diagnoseOtherError, warn, errs()});
}

Expected<std::vector<Plan>> analyseFiles(const Installation &Home,
                                         const Request &Asked) {
  std::vector<Plan> Units;
  for (const std::string &File : Asked.Files) {
    Expected<NvccCommand> Command =
        queryNvccForFile(defaultNvcc(), File, Asked.Nvcc);
    if (!Command)
      return Command.takeError();
    Expected<Plan> Unit = analyse(Home, *Command, Command->Sources.front());
    if (!Unit)
      return Unit.takeError();
    Units.push_back(std::move(*Unit));
  }
  settle(Units, Asked.Chosen);
  return Units;
}

void warnOfIdleNames(StringRef Option, const Strings &Names,
                     const Summary &All) {
  for (const std::string &Name : Names)
    if (none_of(make_second_range(All.Kernels), [&](const Kernel *Subject) {
          return namesKernel(Name, *Subject);
        }))
      warn(Option + "=" + Name + " matches no kernel");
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
  Expected<std::vector<Plan>> Units = analyseFiles(Home, Asked);
  if (!Units)
    return Units.takeError();
  const Summary All = summarise(*Units);
  const bool Accepted = diagnose(All);
  for_each(*Units, diagnoseOtherError);
  warnOfIdleNames("--exclude", Asked.Chosen.Excluded, All);
  warnOfIdleNames("--assume-independent", Asked.Chosen.AssumedIndependent, All);
  if (All.Kernels.empty() && All.Launches.empty())
    warn("no kernels or launches in '" + join(Asked.Files, "', '") + "'");

  if (Asked.What == Action::Check)
    (Asked.Json ? printJson : printText)(All, outs());
  else if (Accepted)
    if (Error Problem = writeOutput(*Units, Asked))
      return Problem;
  return Accepted ? 0 : 1;
}

Expected<int> run(ArrayRef<const char *> Words) {
  Expected<Request> Asked = parseCommandLine(Words);
  if (!Asked)
    return Asked.takeError();
  const Installation Home = findInstallation(Words.front());
  switch (Asked->What) {
  case Action::Help:
    outs() << helpText();
    return 0;
  case Action::Version:
    outs() << ToolName << " " CUINT_VERSION " (LLVM " LLVM_VERSION_STRING ")\n";
    return 0;
  case Action::PrintFlags:
    return printFlags(Home, *Asked);
  case Action::StandIn:
    return standIn(Home, std::move(*Asked));
  default:
    return processFiles(Home, *Asked);
  }
}

} // namespace

int main(int Count, const char **Words) {
  Expected<int> Status = run({Words, static_cast<size_t>(Count)});
  outs().flush();
  if (Status && outs().has_error())
    Status = createStringError("cannot write to standard output: " +
                               outs().error().message());
  outs().clear_error();
  if (Status)
    return *Status;
  WithColor::error(errs(), ToolName) << toString(Status.takeError()) << '\n';
  return 1;
}
