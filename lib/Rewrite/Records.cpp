#include "Records.h"

#include "cuint/kernel.cuh"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace llvm;

namespace interruptify {
namespace {

std::string spellUses(unsigned Uses) {
  constexpr std::array<std::pair<unsigned, StringLiteral>, 8> Names{
      {{cuint::UsesStoredPointers, "cuint::UsesStoredPointers"},
       {cuint::UsesStaticLocal, "cuint::UsesStaticLocal"},
       {cuint::UsesDeviceHeap, "cuint::UsesDeviceHeap"},
       {cuint::UsesTextures, "cuint::UsesTextures"},
       {cuint::UsesPrintf, "cuint::UsesPrintf"},
       {cuint::UsesPointerDistances, "cuint::UsesPointerDistances"},
       {cuint::UsesOnlyKnownCode, "cuint::UsesOnlyKnownCode"},
       {cuint::UsesCodeAddresses, "cuint::UsesCodeAddresses"}}};
  SmallVector<StringRef> Present;
  for (const auto &[Bit, Name] : Names)
    if ((Uses & Bit) != 0)
      Present.push_back(Name);
  return Present.empty() ? "0" : join(Present, " | ");
}

/// "ddddxxxx" becomes "4d4x".
std::string spellLayout(StringRef Bytes) {
  std::string Text;
  while (!Bytes.empty()) {
    const StringRef Rest = Bytes.ltrim(Bytes.front());
    Text += std::to_string(Bytes.size() - Rest.size()) + Bytes.front();
    Bytes = Rest;
  }
  return Text.empty() ? "?" : Text;
}

bool runsOnlyKnownCode(const Instance &Concrete) {
  return none_of(Concrete.Findings, [](FindingKind Kind) {
    return is_contained({FindingKind::UnseenCode, FindingKind::LinkedCode,
                         FindingKind::IndirectCall, FindingKind::ParseError,
                         FindingKind::UnreadDefinition,
                         FindingKind::ReadDifferently,
                         FindingKind::DeviceLaunch},
                        Kind);
  });
}

bool isLinked(const Instance &Concrete) {
  return Concrete.Findings.count(FindingKind::LinkedCode) != 0 &&
         verdictOn(Concrete) == Verdict::Interruptible;
}

std::string spellLink(StringRef Symbol, const Export &Function) {
  return formatv("  {{{0}, {1}},", stringLiteral(Symbol),
                 Function.IsHarmless
                     ? stringLiteral(join(Function.Imports, " "))
                     : "nullptr");
}

/// Equal readings count once, so adding an architecture is no change.
uint64_t sumOf(const std::set<uint64_t> &Readings) {
  return std::accumulate(Readings.begin(), Readings.end(), uint64_t{0});
}

std::string spellFrames(const Safepoints &Stops, const std::string &Symbol) {
  const auto Shape = Stops.Frames.find(Symbol);
  if (Shape == Stops.Frames.end())
    return formatv("  {{{0}, {1}, 0, 0, 0, 0},", stringLiteral(Symbol),
                   stringLiteral(Stops.Misses.empty()
                                     ? "it has no long loop"
                                     : Stops.Misses.front().Reason));
  return formatv("  {{{0}, nullptr, {1}, {2}, {3}, {4:x16}ULL},",
                 stringLiteral(Symbol), Shape->second.Bytes, Stops.PointerWords,
                 Stops.Shared, sumOf(Shape->second.Hashes));
}

/// The order of the Plan depends on paths, and the output must not.
void addTable(std::vector<std::string> Rows, StringRef Declaration,
              StringRef Registration, std::vector<std::string> &Lines) {
  if (Rows.empty())
    return;
  sort(Rows);
  Lines.push_back(("static const cuint::" + Declaration + "[] = {").str());
  append_range(Lines, Rows);
  Lines.insert(Lines.end(), {"};", Registration.str()});
}

std::string spellRecord(const Kernel &Subject, StringRef Symbol,
                        const Instance &Concrete) {
  std::string LeftAlone = "nullptr";
  unsigned Uses = Concrete.Uses;
  if (Concrete.Findings.count(FindingKind::CodeAddress) != 0)
    Uses |= cuint::UsesCodeAddresses;
  if (isLinked(Concrete)) {
    LeftAlone = stringLiteral(CUINT_AWAITS_LINKS);
  } else if (verdictOn(Concrete) != Verdict::Interruptible) {
    LeftAlone =
        stringLiteral("it " + infoFor(*Concrete.Findings.begin()).Reason.str());
    if (runsOnlyKnownCode(Concrete))
      Uses |= cuint::UsesOnlyKnownCode;
  }
  return formatv("  {{{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7:x16}ULL},",
                 stringLiteral(Symbol), stringLiteral(Subject.Name),
                 stringLiteral(Subject.IsLibrary ? "" : Subject.Where.File),
                 Subject.IsLibrary ? 0 : Subject.Where.Line, LeftAlone,
                 spellUses(Uses),
                 stringLiteral(join(
                     map_range(Concrete.ParameterLayouts, spellLayout), ",")),
                 sumOf(Concrete.CodeHashes));
}

} // namespace

std::string stringLiteral(StringRef Text) {
  std::string Literal;
  raw_string_ostream Out(Literal);
  Out << '"';
  for (const char Letter : Text) {
    // Two question marks could begin a trigraph.
    if (Letter == '"' || Letter == '\\' ||
        (Letter == '?' && Literal.back() == '?'))
      Out << '\\' << Letter;
    else if (isPrint(Letter))
      Out << Letter;
    else
      Out << format("\\%03o", static_cast<unsigned char>(Letter));
  }
  Out << '"';
  return Literal;
}

std::vector<std::string> recordLines(const Plan &Unit) {
  std::vector<std::string> Kernels;
  std::vector<std::string> Frames;
  std::vector<std::string> Links;
  Links.reserve(Unit.Exports.size());
  for (const auto &[Symbol, Function] : Unit.Exports)
    Links.push_back(spellLink(Symbol, Function));
  for (const Kernel &Subject : make_second_range(Unit.Kernels))
    for (const FindingKind Kind :
         {FindingKind::ParseError, FindingKind::UnreadDefinition})
      if (Subject.Instances.empty() && Subject.Findings.count(Kind) != 0)
        Kernels.push_back(
            formatv("  {{\"\", {0}, \"\", 0, {1}, 0, \"\", 0},",
                    stringLiteral(Subject.Name),
                    stringLiteral("it " + infoFor(Kind).Reason.str())));
  for (const Kernel &Subject : make_second_range(Unit.Kernels))
    for (const auto &[Symbol, Concrete] : Subject.Instances) {
      Kernels.push_back(spellRecord(Subject, Symbol, Concrete));
      if (isLinked(Concrete))
        Links.push_back(spellLink(Symbol, {true, Concrete.Imports}));
      if (const auto &Stops = Subject.Stops;
          Stops && verdictOn(Concrete) == Verdict::Interruptible)
        Frames.push_back(spellFrames(*Stops, Symbol));
    }
  if (Kernels.empty() && Links.empty())
    return {};
  std::vector<std::string> Lines{"#if CUINT_IN_MAIN_FILE"};
  addTable(Kernels, "KernelRecord cuint_records",
           "CUINT_REGISTER(cuint_records)", Lines);
  addTable(Frames, "FrameRecord cuint_frame_records",
           "CUINT_REGISTER_FRAMES(cuint_frame_records)", Lines);
  addTable(Links, "LinkRecord cuint_link_records",
           "CUINT_REGISTER_LINKS(cuint_link_records)", Lines);
  Lines.emplace_back("#endif");
  return Lines;
}

} // namespace interruptify
