#include "Text.h"

#include "Records.h"
#include "Safepoints.h"

#include "interruptify/Rewrite/Rewrite.h"

#include "clang/Tooling/Core/Replacement.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace interruptify {
namespace {

constexpr StringLiteral ByteOrderMark = "\xEF\xBB\xBF";
constexpr StringLiteral FullConstantLine =
    "#define CUINT_CONSTANT_MEMORY_IS_FULL";
constexpr StringLiteral IncludeLine = "#include <cuint/kernel.cuh>";
constexpr StringLiteral SafepointsLine = "#include <cuint/safepoint.cuh>";
constexpr StringLiteral LineMark = " // rewritten by cuda-interruptify";
constexpr StringLiteral RecordsBegin =
    "// cuda-interruptify: the kernels' records";
constexpr StringLiteral RecordsEnd = "// cuda-interruptify: end of the records";

StringRef lineEndingOf(StringRef Text) {
  const size_t Feed = Text.find('\n');
  return Feed != StringRef::npos && Text.take_front(Feed).ends_with("\r")
             ? "\r\n"
             : "\n";
}

Expected<std::string> editBody(const SourceFile &File, const FileEdits &Edits) {
  const StringRef Text = File.Text;
  // Insertions at one offset are joined here; Replacements would refuse them.
  std::map<unsigned, std::string> Insertions;
  // The safepoints of an earlier rewrite may no longer fit the code.
  std::map<unsigned, unsigned> Removals;
  if (Text.contains(LineMark))
    Removals = findSafepoints(Text);
  for (const auto &[Offset, Stops] : Edits.Gates) {
    const StringRef Rest = Text.substr(Offset);
    const bool HasGate =
        Rest.starts_with(GateText) && !Rest.starts_with(FrameText);
    if (Stops && HasGate)
      Removals[Offset] = GateText.size();
    if (Stops)
      addSafepoints(*Stops, Offset, Insertions);
    else if (!HasGate)
      Insertions[Offset] =
          (GateText + (Rest.empty() || isSpace(Rest.front()) ? "" : " ")).str();
    if (!Stops && Rest.starts_with(FrameText))
      Insertions[Offset] += " ";
  }
  for (const auto &[Offset, Function] : Edits.Callees)
    addSafepoints(*Function, Offset, Insertions);
  for (const auto &[Begin, End] : Edits.Launches)
    if (!Text.take_front(Begin).ends_with(SiteText)) {
      Insertions[Begin] += SiteText;
      Insertions[End] += ")";
    }

  clang::tooling::Replacements All;
  for (const auto &[Offset, Length] : Removals)
    Insertions.try_emplace(Offset);
  unsigned Removed = 0;
  for (const auto &[Offset, Added] : Insertions) {
    const unsigned Begin = std::max(Offset, Removed);
    Removed = std::max(Begin, Offset + Removals[Offset]);
    if (Error Conflict = All.add({File.Name, Begin, Removed - Begin, Added}))
      return Conflict;
  }
  for (const auto &[Offset, Path] : Edits.Includes)
    if (Error Conflict =
            All.add({File.Name, Offset, File.Includes.at(Offset).End - Offset,
                     "\"" + Path + "\""}))
      return Conflict;
  return clang::tooling::applyAllReplacements(Text, All);
}

/// Takes an earlier rewrite's first lines off Text, and returns its #line.
StringRef dropPrologue(StringRef &Text) {
  StringRef Rest = Text;
  StringRef Line;
  do {
    std::tie(Line, Rest) = Rest.split('\n');
    Line = Line.rtrim('\r');
  } while (Line == FullConstantLine || Line == IncludeLine ||
           Line == SafepointsLine);
  if (!Line.starts_with("#line 1 ") || !Line.ends_with(LineMark))
    return "";
  Text = Rest;
  return Line;
}

std::string withoutRecords(StringRef Text, StringRef Ending) {
  const size_t Begin = Text.rfind((Ending + RecordsBegin + Ending).str());
  const std::string Last = (RecordsEnd + Ending).str();
  const size_t End = Text.find(Last, Begin);
  if (End == StringRef::npos)
    return Text.str();
  const StringRef After = Text.substr(End + Last.size());
  return (Text.take_front(Begin) + (After.empty() ? "" : Ending) + After).str();
}

} // namespace

std::map<std::string, FileEdits> collectEdits(ArrayRef<Plan> Units) {
  std::map<std::string, FileEdits> Edits;
  for (const Plan &Unit : Units) {
    if (!Unit.Exports.empty())
      Edits[Unit.MainFile].RecordsOf = &Unit;
    for (const auto &[Key, Subject] : Unit.Kernels) {
      Edits[Unit.MainFile].RecordsOf = &Unit;
      const auto &Stops = Subject.Stops;
      if (Stops)
        for (const auto &[Start, Function] : Stops->Callees)
          Edits[Start.Path].Callees[Start.Offset] = &Function;
      if (getsGate(Subject))
        for (const Position &Start : Subject.BodyStarts)
          if (!Start.Path.empty() && !Unit.Files.at(Start.Path).Pinned)
            Edits[Start.Path].Gates[Start.Offset] =
                Stops && safepointsIn(Subject) != 0 ? &*Stops : nullptr;
    }
    for (const auto &[Key, Site] : Unit.Launches)
      if (!Site.Begin.Path.empty()) {
        Edits[Site.Begin.Path].Launches[Site.Begin.Offset] = Site.End;
        Edits[Unit.MainFile].RecordsOf = &Unit;
      }
  }
  return Edits;
}

Expected<std::string> applyEdits(const SourceFile &File,
                                 const FileEdits &Edits) {
  Expected<std::string> Edited = editBody(File, Edits);
  if (!Edited)
    return Edited.takeError();
  StringRef Body = *Edited;
  const StringRef Ending = lineEndingOf(Body);
  std::string Result;
  const auto AddLine = [&](const Twine &Line) {
    Result += (Line + Ending).str();
  };

  if (Body.consume_front(ByteOrderMark))
    Result = ByteOrderMark;
  const StringRef EarlierLine = dropPrologue(Body);
  if (!Edits.Tag.empty())
    AddLine("#define " + Edits.Tag);
  if (File.IsLibrary)
    AddLine("#pragma GCC system_header");
  if (Edits.RecordsOf && Edits.RecordsOf->ConstantMemoryIsFull)
    AddLine(FullConstantLine);
  // The main file has it first, in case a header is included in a namespace.
  if (Edits.RecordsOf || Body.contains(GateText) || Body.contains(SiteText) ||
      !Edits.Callees.empty())
    AddLine(IncludeLine);
  if (Body.contains(FrameText) || !Edits.Callees.empty() ||
      (Edits.RecordsOf &&
       any_of(make_second_range(Edits.RecordsOf->Kernels), safepointsIn)))
    AddLine(SafepointsLine);
  if (EarlierLine.empty())
    AddLine("#line 1 " + stringLiteral(File.Name) + LineMark);
  else
    AddLine(EarlierLine);

  Result += withoutRecords(Body, Ending);
  std::vector<std::string> Records = Edits.RecordsOf
                                         ? recordLines(*Edits.RecordsOf)
                                         : std::vector<std::string>();
  for (const std::string &Needed : Edits.NeededTags)
    Records.insert(
        Records.end(),
        {"#if defined __CUDA_ARCH__ && !defined " + Needed,
         "#error a system header was read in place of its rewritten copy",
         "#endif"});
  if (!Records.empty())
    AddLine(Ending + RecordsBegin + Ending + join(Records, Ending) + Ending +
            RecordsEnd);
  return Result;
}

Expected<std::string> rewriteMainFile(const Plan &Unit) {
  const std::map<std::string, FileEdits> Edits = collectEdits(Unit);
  const SourceFile &Main = Unit.Files.at(Unit.MainFile);
  if (Edits.empty())
    return Main.Text;
  return applyEdits(Main, Edits.at(Unit.MainFile));
}

} // namespace interruptify
