#include "Records.h"

#include "cuint/kernel.cuh"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace interruptify {
namespace {

std::string spellUses(unsigned Uses) {
  constexpr std::array<std::pair<unsigned, StringLiteral>, 7> Names{
      {{cuint::UsesStoredPointers, "cuint::UsesStoredPointers"},
       {cuint::UsesStaticLocal, "cuint::UsesStaticLocal"},
       {cuint::UsesDeviceHeap, "cuint::UsesDeviceHeap"},
       {cuint::UsesTextures, "cuint::UsesTextures"},
       {cuint::UsesPrintf, "cuint::UsesPrintf"},
       {cuint::UsesPointerDistances, "cuint::UsesPointerDistances"},
       {cuint::UsesOnlyKnownCode, "cuint::UsesOnlyKnownCode"}}};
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

bool runsOnlyKnownCode(const Kernel &Subject) {
  return none_of(make_first_range(Subject.Findings), [](FindingKind Kind) {
    return is_contained({FindingKind::UnseenCode, FindingKind::IndirectCall,
                         FindingKind::CodeAddress, FindingKind::ParseError,
                         FindingKind::UnreadDefinition,
                         FindingKind::DeviceLaunch},
                        Kind);
  });
}

std::string spellRecord(const Kernel &Subject, StringRef Symbol,
                        const Instance &Concrete) {
  std::string LeftAlone = "nullptr";
  unsigned Uses = Concrete.Uses;
  if (verdictOn(Subject) != Verdict::Interruptible) {
    LeftAlone =
        stringLiteral("it " + infoFor(mainFinding(Subject)->Kind).Reason.str());
    if (runsOnlyKnownCode(Subject))
      Uses |= cuint::UsesOnlyKnownCode;
  }
  // Equal readings count once, so adding an architecture is no change.
  uint64_t Hash = 0;
  for (const uint64_t Reading : Concrete.CodeHashes)
    Hash += Reading;
  return formatv("  {{{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7:x16}ULL},",
                 stringLiteral(Symbol), stringLiteral(Subject.Name),
                 stringLiteral(Subject.Where.File), Subject.Where.Line,
                 LeftAlone, spellUses(Uses),
                 stringLiteral(join(
                     map_range(Concrete.ParameterLayouts, spellLayout), ",")),
                 Hash);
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
  std::vector<std::string> Lines;
  for (const Kernel &Subject :
       concat<const Kernel>(make_second_range(Unit.Kernels),
                            make_second_range(Unit.LibraryKernels)))
    for (const auto &[Symbol, Concrete] : Subject.Instances)
      Lines.push_back(spellRecord(Subject, Symbol, Concrete));
  if (Lines.empty())
    return Lines;
  // The order of the Plan depends on paths, and the output must not.
  sort(Lines);
  Lines.insert(Lines.begin(),
               {"#if CUINT_IN_MAIN_FILE",
                "static const cuint::KernelRecord cuint_records[] = {"});
  Lines.insert(Lines.end(), {"};", "CUINT_REGISTER(cuint_records)", "#endif"});
  return Lines;
}

} // namespace interruptify
