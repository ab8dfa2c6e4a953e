#include "CommandLine.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace interruptify {
namespace {

Error usageError(const Twine &Message) {
  return createStringError(Message + "; see --help");
}

} // namespace

StringRef helpText() {
  return R"(Makes CUDA kernels interruptible, so that a job can be checkpointed in mid-kernel.

usage: cuda-interruptify [OPTIONS] nvcc ARGS...
         rewrite, compile and link; nvcc may be a path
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
  --exclude=NAME             leave this kernel alone, even if it would be rejected
  --assume-independent=NAME  make it interruptible in spite of a doubt
Both can be repeated, or take a comma-separated list.

Run the program with CUINT_DIR=DIR to save checkpoints. SIGTERM then saves one
and exits with status 85, and the same command resumes.
)";
}

Expected<Request> parseCommandLine(ArrayRef<const char *> Words) {
  Request Result;
  const auto *Split = find_if(Words.drop_front(), [](StringRef Word) {
    return Word == "--" ||
           (!Word.starts_with("-") && sys::path::filename(Word) == "nvcc");
  });
  const bool StandsIn = Split != Words.end() && StringRef(*Split) != "--";
  if (Split != Words.end())
    Result.Nvcc.assign(StandsIn ? Split : Split + 1, Words.end());

  // Forget the hundreds of options that linking LLVM has registered, and those
  // that it registers at first use, such as its own --help.
  cl::getRegisteredOptions();
  cl::ResetCommandLineParser();
  const cl::list<std::string> Files(cl::Positional);
  const cl::opt<std::string> Output("o", cl::Prefix);
  const cl::opt<std::string> Directory("output-dir");
  const cl::opt<std::string> Format("format", cl::init("text"));
  const cl::list<std::string> Excluded("exclude", cl::CommaSeparated);
  const cl::list<std::string> Assumed("assume-independent", cl::CommaSeparated);
  const cl::opt<bool> Check("check");
  const cl::opt<bool> CompileFlags("cflags");
  const cl::opt<bool> LinkFlags("libs");
  const cl::opt<bool> Help("help");
  const cl::opt<bool> ShortHelp("h");
  const cl::opt<bool> Version("version");
  std::string Complaint;
  raw_string_ostream Complaints(Complaint);
  if (!cl::ParseCommandLineOptions(static_cast<int>(Split - Words.begin()),
                                   Words.data(), "", &Complaints)) {
    const StringRef First =
        StringRef(Complaint).split(": ").second.split(".  Try").first.trim();
    return usageError(First.empty() ? "bad option"
                                    : First + " (nvcc's flags go after --)");
  }

  Result.Files.assign(Files.begin(), Files.end());
  Result.Chosen.Excluded.assign(Excluded.begin(), Excluded.end());
  Result.Chosen.AssumedIndependent.assign(Assumed.begin(), Assumed.end());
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
  if (Result.Output.empty())
    return usageError("the output's name is empty");
  if (StandsIn || PrintsFlags) {
    if (!Files.empty())
      return usageError("unexpected argument '" + Files[0] + "'");
    Result.What = StandsIn ? Action::StandIn : Action::PrintFlags;
    return Result;
  }
  if (Files.empty())
    return usageError("no input file");
  if (!Check && !HasDirectory && Files.size() > 1)
    return usageError("several files need --output-dir");
  Result.What = HasDirectory ? Action::RewriteTree : Action::RewriteOne;
  if (Check)
    Result.What = Action::Check;
  Result.Chosen.WritesHeaders = Result.What != Action::RewriteOne;
  return Result;
}

} // namespace interruptify
