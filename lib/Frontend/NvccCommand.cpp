#include "interruptify/Frontend/NvccCommand.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

namespace interruptify {
namespace {

/// Words is "gcc FLAGS... SOURCE -o OUTPUT".
void readPreprocessorStep(ArrayRef<std::string> Words, NvccCommand &Result) {
  if (Words.size() < 4 || Words[Words.size() - 2] != "-o")
    return;
  const std::string &Path = Words[Words.size() - 3];
  Pass Reading{0, Words.drop_front().drop_back(3).vec()};
  for (StringRef Flag : Reading.Flags)
    if (Flag.consume_front("-D__CUDA_ARCH__="))
      to_integer(Flag, Reading.Architecture);

  Result.Relocatable |= is_contained(Words, "-D__CUDACC_RDC__");

  auto Source = find_if(Result.Sources, [&](const CudaSource &Seen) {
    return Seen.Path == Path;
  });
  if (Source == Result.Sources.end())
    Source = Result.Sources.insert(Source, {Path, {}});
  std::vector<Pass> &Passes = Source->Passes;
  if (none_of(Passes,
              [&](const Pass &Seen) { return Seen.Flags == Reading.Flags; }))
    Passes.push_back(std::move(Reading));
}

std::string mathOptionsIn(ArrayRef<std::string> Words) {
  std::string Options;
  for (const StringRef Word : Words)
    if (is_contained({"-ftz", "-prec_div", "-prec_sqrt", "-fmad", "-fast-math"},
                     Word.split('=').first))
      Options += Word;
  return Options;
}

unsigned architectureIn(ArrayRef<std::string> Words) {
  unsigned Version = 0;
  for (StringRef Word : Words)
    if (Word.consume_front("compute_") && !Word.consumeInteger(10, Version))
      break;
  return Version * 10;
}

/// Under --threads, each step has its output redirected.
Strings commandIn(StringRef Line) {
  if (Line.ends_with("_stderr"))
    Line = Line.rsplit(" > ").first;
  return splitWords(Line);
}

NvccCommand readDryRun(StringRef Output) {
  NvccCommand Result;
  DeviceSteps *Latest = nullptr;
  for (StringRef Line : split(Output, '\n')) {
    if (!Line.consume_front("#$ "))
      continue;
    if (Line.consume_front("TOP=")) {
      Result.ToolkitRoot = fullPath(Line);
    } else if (is_contained({"PATH", "LD_LIBRARY_PATH", "CICC_PATH",
                             "NVVMIR_LIBRARY_DIR"},
                            Line.split('=').first)) {
      Result.Environment.emplace_back(Line);
    } else if (Line.consume_front("INCLUDES=") ||
               Line.consume_front("SYSTEM_INCLUDES=")) {
      for (StringRef Word : splitWords(Line))
        if (Word.consume_front("-I") || Word != "-isystem")
          Result.ToolkitIncludes.push_back(fullPath(Word));
    } else if (Line.consume_front("-- Filter Dependencies -- > ")) {
      Result.DependencyFiles.emplace_back(Line);
    } else if (const Strings Words = commandIn(Line); !Words.empty()) {
      const StringRef Tool = sys::path::filename(Words.front());
      if (Tool == "cudafe++") {

        Result.Standard = "c++17";
        for (const StringRef Word : Words)
          if (Word.starts_with("--c++"))
            Result.Standard = Word.drop_front(2);
      } else if (Tool == "cicc") {
        Result.MathOptions = mathOptionsIn(Words);
        Latest = &Result.Steps[architectureIn(Words)];
        *Latest = {Words, {}};
      } else if (Tool == "ptxas" && Latest) {
        Latest->Assembler = Words;
      } else if (is_contained(Words, "-Wl,--start-group")) {
        Result.Links = true;
        Result.Linked = outputOf(Words);
      } else if (is_contained(Words, "-E")) {
        Result.HostCompiler = Words.front();
        if (is_contained(Words, "-D__CUDACC__"))
          readPreprocessorStep(Words, Result);
      } else if (is_contained(Words, "-c") && is_contained(Words, "-x")) {
        Result.HostCompiler = Words.front();
        Result.CompilesHostCode = true;
      } else if (Result.Links && Tool != "rm") {
        Result.RunsProgram = true;
      }
    }
  }
  if (StringRef(Result.HostCompiler).contains('/'))
    Result.HostCompiler = fullPath(Result.HostCompiler);
  Result.CompilesCuda = !Result.Standard.empty();
  if (!Result.CompilesCuda)
    Result.Sources.clear();
  return Result;
}

Strings compileCommand(const std::string &Nvcc, ArrayRef<std::string> Flags) {
  Strings Command{Nvcc};
  append_range(Command, Flags);
  if (none_of(Flags, [](StringRef Flag) {
        return is_contained(
            {"-c", "--compile", "-dc", "--device-c", "-dw", "--device-w"},
            Flag);
      }))
    Command.emplace_back("-c");
  return Command;
}

} // namespace

bool namesNvcc(StringRef Program) {
  return Regex("^(cuda-interruptify-)?nvcc(-[0-9.]+)?$")
      .match(sys::path::filename(Program));
}

Expected<NvccCommand> queryNvcc(Strings Command) {
  Command.insert(std::next(Command.begin()), "--dryrun");
  Expected<ProcessResult> Run = runProcess(Command, Capture::Everything);
  if (!Run)
    return Run.takeError();
  if (Run->Status == 0)
    return readDryRun(Run->Output);
  Strings Complaints;
  for (const StringRef Line : split(StringRef(Run->Output).trim(), '\n'))
    if (!Line.starts_with("#$ "))
      Complaints.emplace_back(Line);
  return createStringError(join(Complaints, "\n"));
}

Expected<NvccCommand> queryNvccForFlags(const std::string &Nvcc,
                                        ArrayRef<std::string> Flags) {
  // nvcc hands file names to a shell, which would act on some of them. So it is
  // asked about a harmless name.
  constexpr StringRef Placeholder = "cuint-input.cu";
  Strings Command = compileCommand(Nvcc, Flags);
  Command.emplace_back(Placeholder);
  Expected<NvccCommand> Result = queryNvcc(std::move(Command));
  if (!Result)
    return Result;
  if (Result->Sources.size() != 1 || Result->Sources[0].Path != Placeholder)
    return createStringError(
        "the flags after -- must be those for compiling one CUDA file to an "
        "object, without the file's name");
  return Result;
}

bool nvccAccepts(const std::string &Nvcc, StringRef File,
                 ArrayRef<std::string> Flags) {
  SmallString<128> Path(File);
  SmallString<128> Scratch;
  if (sys::fs::make_absolute(Path) ||
      sys::fs::createUniqueDirectory("cuda-interruptify", Scratch))
    return true;
  const scope_exit Cleanup(
      [&] { std::ignore = sys::fs::remove_directories(Scratch); });
  // The name goes into a file, where no shell sees it.
  const std::string Input = (Scratch + "/input.cu").str();
  if (errorToBool(writeToOutput(Input, [&](raw_ostream &Out) {
        Out << "#include \"" << Path << "\"\n";
        return Error::success();
      })))
    return true;
  Strings Command = compileCommand(Nvcc, Flags);
  Command.insert(Command.end(),
                 {Input, "-o", Input + ".o", "-MF", Input + ".d"});
  const std::optional<ProcessResult> Run =
      expectedToOptional(runProcess(Command, Capture::Everything));
  return !Run || Run->Status == 0;
}

} // namespace interruptify
