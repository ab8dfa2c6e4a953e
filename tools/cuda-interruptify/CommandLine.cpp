#include "CommandLine.h"

#include "Report.h"

#include "interruptify/Driver/HostWrapper.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Process.h"

using namespace llvm;

namespace interruptify {
namespace {

Error usageError(const Twine &Message) {
  return failure(Notice::Usage, Message + "; see --help");
}

/// The first word that is for a compiler and not for this tool, or the end.
const char *const *findCompiler(ArrayRef<const char *> Words) {
  bool SawFile = false;
  for (const auto *Next = Words.begin() + 1; Next < Words.end(); ++Next) {
    const StringRef Word = *Next;
    if (Word == "--" ||
        (!Word.starts_with("-") &&
         (namesNvcc(Word) || (!SawFile && namesHostCompiler(Word)))))
      return Next;
    SawFile |= !Word.starts_with("-");
    if (Word.starts_with("-") &&
        is_contained({"o", "p", "output-dir", "format", "exclude",
                      "assume-independent", "safepoints"},
                     Word.ltrim('-')))
      ++Next;
  }
  return Words.end();
}

Error checkSharedOptions(const Strings &Options) {
  for (const StringRef Option : Options)
    if (!Option.starts_with("--exclude=") &&
        !Option.starts_with("--assume-independent=") &&
        !Option.starts_with("--safepoints="))
      return usageError(
          "CUDA_INTERRUPTIFY_OPTIONS takes only --exclude=NAME, "
          "--assume-independent=NAME and --safepoints=WHICH, not '" +
          Option + "'");
  return Error::success();
}

Error chooseSafepoints(const std::string &Which, Choices &Chosen) {
  if (Which.empty())
    return usageError("--safepoints takes auto, all, none or a kernel's name");
  if (Which == "auto")
    Chosen.Mode = SafepointMode::Auto;
  else if (Which == "all")
    Chosen.Mode = SafepointMode::All;
  else if (Which == "none")
    Chosen.Mode = SafepointMode::None;
  else
    Chosen.WithSafepoints.push_back(Which);
  return Error::success();
}

} // namespace

StringRef helpText() {
  return R"(Makes CUDA kernels interruptible, so that a job can be checkpointed in mid-kernel.

usage: cuda-interruptify [OPTIONS] nvcc ARGS...
         rewrite, compile and link; nvcc may be a path
       cuda-interruptify-nvcc ARGS...
         the same in one word, for builds that want the compiler's path
       cuda-interruptify g++ ARGS...
         run a host compiler, and add the runtime if it links
       cuda-interruptify [OPTIONS] FILE [-o OUT] [-- NVCC-FLAGS]
         write one rewritten source, by default to standard output
       cuda-interruptify [OPTIONS] --output-dir DIR FILE... [-- NVCC-FLAGS]
         write several, with the headers that hold their kernels
       cuda-interruptify [OPTIONS] --check [--format=json] FILE... [-- NVCC-FLAGS]
         report on each kernel and launch, and write nothing
       cuda-interruptify --cflags | --libs
         print the flags for compiling or linking rewritten code by hand
       cuda-interruptify --help | --version

options:
  -p BUILD-DIR               take files and flags from its compile_commands.json
  --standalone               with --output-dir: no other source will use the
                             headers, so they may get all the edits of a compile
  --exclude=NAME             leave this kernel alone, even if it would be rejected
  --assume-independent=NAME  make it interruptible in spite of a doubt
  --safepoints=WHICH         where kernels can stop inside their loops: auto (the
                             default: where occupancy is kept), all, none, or in
                             the kernel of this name as well
The last three can be repeated, or take a comma-separated list.

environment:
  CUDA_INTERRUPTIFY_NVCC     the nvcc to use, instead of the one on PATH
  CUDA_INTERRUPTIFY_OPTIONS  more of the last three options

Run the program with CUINT_DIR=DIR to save checkpoints. SIGTERM then saves one
and exits with status 85, and the same command resumes.
)";
}

Expected<Request> parseCommandLine(ArrayRef<const char *> Words) {
  Request Result;
  const bool IsOneWord = namesNvcc(Words.front());
  const auto *Split = IsOneWord ? Words.begin() + 1 : findCompiler(Words);
  const bool StandsIn =
      IsOneWord || (Split != Words.end() && StringRef(*Split) != "--");
  if (IsOneWord)
    Result.Compiler.emplace_back("nvcc");
  if (Split != Words.end())
    Result.Compiler.insert(Result.Compiler.end(), StandsIn ? Split : Split + 1,
                           Words.end());

  const Strings Shared = splitWords(
      sys::Process::GetEnv("CUDA_INTERRUPTIFY_OPTIONS").value_or(""));
  if (Error Problem = checkSharedOptions(Shared))
    return Problem;
  std::vector<const char *> Own{Words.front()};
  for (const std::string &Option : Shared)
    Own.push_back(Option.c_str());
  Own.insert(Own.end(), Words.begin() + 1, Split);

  // Forget the hundreds of options that linking LLVM has registered, and those
  // that it registers at first use, such as its own --help.
  cl::getRegisteredOptions();
  cl::ResetCommandLineParser();
  const cl::list<std::string> Files(cl::Positional);
  const cl::opt<std::string> Output("o", cl::Prefix);
  const cl::opt<std::string> Directory("output-dir");
  const cl::opt<std::string> Database("p");
  const cl::opt<std::string> Format("format", cl::init("text"));
  const cl::list<std::string> Excluded("exclude", cl::CommaSeparated);
  const cl::list<std::string> Assumed("assume-independent", cl::CommaSeparated);
  const cl::list<std::string> Safepoints("safepoints", cl::CommaSeparated);
  const cl::opt<bool> Check("check");
  const cl::opt<bool> Standalone("standalone");
  const cl::opt<bool> CompileFlags("cflags");
  const cl::opt<bool> LinkFlags("libs");
  const cl::opt<bool> Help("help");
  const cl::opt<bool> ShortHelp("h");
  const cl::opt<bool> Version("version");
  std::string Complaint;
  raw_string_ostream Complaints(Complaint);
  if (!cl::ParseCommandLineOptions(static_cast<int>(Own.size()), Own.data(), "",
                                   &Complaints)) {
    const StringRef First =
        StringRef(Complaint).split(": ").second.split(".  Try").first.trim();
    return usageError(First.empty() ? "bad option"
                                    : First + " (nvcc's flags go after --)");
  }

  Result.Files.assign(Files.begin(), Files.end());
  Result.Chosen.Excluded.assign(Excluded.begin(), Excluded.end());
  Result.Chosen.AssumedIndependent.assign(Assumed.begin(), Assumed.end());
  for (const std::string &Which : Safepoints)
    if (Error Problem = chooseSafepoints(Which, Result.Chosen))
      return Problem;
  Result.Database = Database;
  Result.Json = Format == "json";
  Result.CompileFlags = CompileFlags;
  Result.LinkFlags = LinkFlags;
  const bool HasOutput = Output.getNumOccurrences() != 0;
  const bool HasDirectory = Directory.getNumOccurrences() != 0;
  const bool PrintsFlags = CompileFlags || LinkFlags;
  Result.Output = HasDirectory ? Directory.getValue()
                               : (HasOutput ? Output.getValue() : "-");

  if (Help || ShortHelp || Version) {
    Result.What = Version ? Action::Version : Action::Help;
    return Result;
  }
  if (count(std::array<bool, 5>{StandsIn, PrintsFlags, Check, HasDirectory,
                                HasOutput},
            true) > 1)
    return usageError("use only one of nvcc, -o, --output-dir, --check and "
                      "--cflags or --libs");
  if (!Result.Json && Format != "text")
    return usageError("--format must be text or json, not '" + Format + "'");
  if (Format.getNumOccurrences() != 0 && !Check)
    return usageError("--format goes with --check");
  if (Standalone && (!HasDirectory || Files.size() != 1))
    return usageError("--standalone goes with --output-dir and one file");
  Result.Range =
      Standalone || Check ? EditRange::Anywhere : EditRange::OwnKernels;
  if (Result.Output.empty())
    return usageError("the output's name is empty");
  const bool HasDatabase = Database.getNumOccurrences() != 0;
  if (HasDatabase && (Database.empty() || StandsIn || PrintsFlags))
    return usageError("-p takes a build directory, and goes with --check, "
                      "--output-dir or a file");
  if (StandsIn || PrintsFlags) {
    if (!Files.empty())
      return usageError("unexpected argument '" + Files[0] + "'");
    Result.What = Action::PrintFlags;
    if (StandsIn)
      Result.What = namesNvcc(Result.Compiler.front())
                        ? Action::WrapNvcc
                        : Action::WrapHostCompiler;
    return Result;
  }
  if (Files.empty() && !HasDatabase)
    return usageError("no input file");
  if (!Check && !HasDirectory && Files.size() != 1)
    return usageError("several files need --output-dir or --check");
  Result.What = HasDirectory ? Action::RewriteTree : Action::RewriteOne;
  if (Check)
    Result.What = Action::Check;
  Result.Chosen.WritesHeaders = Result.What != Action::RewriteOne;
  return Result;
}

} // namespace interruptify
