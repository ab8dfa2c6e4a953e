#include "interruptify/Frontend/NvccReading.h"

#include "Numbering.h"

#include "interruptify/Frontend/DeviceCompiler.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;

namespace interruptify {
namespace {

bool isSymbolLetter(char Letter) {
  return isAlnum(Letter) || Letter == '_' || Letter == '$';
}

/// Returns the number that a `.file` gives the file with this ending, or 0.
unsigned numberOfFile(StringRef Ptx, StringRef Ending) {
  for (StringRef Line :
       split(Ptx.substr(Ptx.find("\n\t.file\t")).split(".section").first, '\n'))
    if (unsigned Number = 0; Line.consume_front("\t.file\t") &&
                             !Line.consumeInteger(10, Number) &&
                             Line.contains((Ending + "\"").str()))
      return Number;
  return 0;
}

class PtxReader {
public:
  PtxReader(StringRef Ptx, NvccReading &Into)
      : Result(Into), Users(numberOfFile(Ptx, PlacesFile)),
        Barriers(numberOfFile(Ptx, "cooperative_groups/details/sync.h")) {}

  void read(StringRef Line) {
    // Only the user's inline PTX can have more than its function on a line.
    if (Line.contains("// begin inline asm") ||
        Line.contains("// end inline asm"))
      InAssembly = Line.contains("begin");
    else if (Line == "}" && !InAssembly)
      Function = nullptr;
    else if (Line == "{" && !InAssembly)
      Function = Declared;
    else if (!Function)
      readDeclaration(Line);
    else if (Line.consume_front("\t.loc\t"))
      readLocation(Line);
    else
      readInstruction(Line.trim());
  }

private:
  void readDeclaration(StringRef Line) {
    const bool IsKernel = Line.contains(".entry ");
    if (!Line.starts_with(".") || (!IsKernel && !Line.contains(".func ")))
      return;
    // The name follows the attributes and the result.
    const StringRef Head = Line.take_front(Line.rfind("()")).rtrim("( ");
    Declared =
        &Result.Functions[Head.substr(Head.find_last_of(" )") + 1).str()];
    Declared->IsKernel = IsKernel;
    Declared->IsDefined |= !Line.starts_with(".extern");
    File = 0;
  }

  /// It is `FILE LINE COLUMN`, and perhaps `, ..., inlined_at` and three more.
  void readLocation(StringRef Line) {
    for (StringRef Numbers : {Line.split("inlined_at ").second, Line}) {
      unsigned Number = 0;
      if (!Numbers.consumeInteger(10, File) && File == Users &&
          !Numbers.ltrim().split(' ').first.getAsInteger(10, Number) &&
          Number - 1 < Result.Text.places().size())
        Function->Places.insert(Number - 1);
    }
  }

  void readInstruction(StringRef Line) {
    // libdevice has no lines, and never waits.
    if (File != 0 && !Line.contains(".shared") && !Line.contains(".local"))
      Function->Polls |= Line.starts_with("ld.volatile") ||
                         Line.starts_with("ld.acquire") ||
                         Line.starts_with("ld.relaxed");
    Function->HasAtomic |= Line.starts_with("atom.");
    Function->HasBarrier |=
        File != 0 && (Line.starts_with("bar.") || Line.starts_with("barrier."));
    Function->SyncsGrid |=
        File != 0 && File == Barriers && Line.starts_with("ld.acquire.gpu");
    // A callee has a line of its own, and an address is the last operand.
    const StringRef Last =
        Line.substr(Line.find_last_of(" \t") + 1).take_while(isSymbolLetter);
    if (const auto Named = Result.Functions.find(Last);
        Named != Result.Functions.end() && !Named->second.IsKernel)
      Function->Callees.insert(Named->first);
  }

  NvccReading &Result;
  /// Numbers of files.
  unsigned Users;
  unsigned Barriers;
  unsigned File = 0;
  PtxFunction *Declared = nullptr;
  /// Null outside bodies.
  PtxFunction *Function = nullptr;
  bool InAssembly = false;
};

/// Leaves out the user's options for optimisation and for debugging.
Strings plainCompilingStep(const DeviceSteps &Steps, const std::string &Stem) {
  Strings Words = compilingStep(Steps, Stem);
  if (const auto Output = find(Words, "-olto"); Output != Words.end())
    Words.erase(Output, Output + 2);
  erase_if(Words, [](StringRef Word) {
    return Word.starts_with("-O") || Word.starts_with("--Ofast-compile") ||
           is_contained({"-lto", "-g", "--debug_mode", "-generate-line-info",
                         "-show-src", "--promote_warnings"},
                        Word);
  });
  return Words;
}

} // namespace

NvccReading readWithNvcc(const Installation &Home, const NvccCommand &Command,
                         const CudaSource &Source, const Pass &Reading,
                         const std::string &Stem) {
  NvccReading Result{Transcript(Command.Directory), {}};
  const auto Steps = Command.Steps.find(Reading.Architecture);
  const auto Succeeds = [&](const Strings &Step) {
    return !errorToBool(runStep(Command, Step, Stem).takeError());
  };
  // The macro hides the gates that the source has, which Clang does not see.
  if (Steps == Command.Steps.end() ||
      !Succeeds(preprocessingStep(
          Command, Reading,
          {"-DCUINT_CROSS_CHECK", "-idirafter", Home.IncludeDirectory},
          Source.Path, Stem)))
    return Result;
  const auto Text = MemoryBuffer::getFile(Stem + ".ii");
  const std::optional<std::string> Numbered =
      Text ? numberPlaces((*Text)->getBuffer(), Command.ToolkitIncludes,
                          Result.Text)
           : std::nullopt;
  if (!Numbered || errorToBool(writeToOutput(Stem + ".ii", [&](auto &Out) {
        Out << *Numbered;
        return Error::success();
      })))
    return Result;

  // Optimised code has no line for a mere copy, and takes longer to make. But
  // some code compiles only with optimisation.
  for (const Strings &Options :
       {Strings{"--debug_mode", "-g", "-O0"}, Strings{"-generate-line-info"}}) {
    Strings Step = plainCompilingStep(Steps->second, Stem);
    Step.insert(Step.begin() + 1, Options.begin(), Options.end());
    if (!Succeeds(Step))
      continue;
    if (const auto Ptx = MemoryBuffer::getFile(Stem + ".ptx")) {
      const StringRef All = (*Ptx)->getBuffer();
      PtxReader Reader(All, Result);
      for (const StringRef Line : split(All.split("\n\t.section").first, '\n'))
        Reader.read(Line);
    }
    break;
  }
  return Result;
}

} // namespace interruptify
