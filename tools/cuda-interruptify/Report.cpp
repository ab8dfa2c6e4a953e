#include "Report.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;

namespace interruptify {
namespace {

void print(const Location &Where, SourceMgr::DiagKind Kind,
           const Twine &Message, bool ShowLine = true) {
  const SourceMgr NoBuffers;
  const auto Line = static_cast<int>(Where.Line);
  const auto Column = static_cast<int>(Where.Column) - 1;
  std::string Text;
  raw_string_ostream Out(Text);
  SMDiagnostic(NoBuffers, {}, Where.File, Line, Column, Kind, Message.str(),
               Where.LineText, {})
      .print(nullptr, Out, false);
  // One write, so that the lines of parallel compiles do not mix.
  errs() << (ShowLine ? Text : Text.substr(0, Text.find('\n') + 1));
}

void diagnose(const Kernel &Subject, const Finding &Found) {
  const FindingInfo &Info = infoFor(Found.Kind);
  const bool IsError = Info.Result == Verdict::Rejected;
  StringRef Outcome =
      IsError ? "cannot be made interruptible" : "is left alone";
  if (Info.Result == Verdict::Interruptible)
    Outcome = "will run unprotected";
  print(Subject.Where, IsError ? SourceMgr::DK_Error : SourceMgr::DK_Warning,
        "kernel '" + Subject.Name + "' " + Outcome + ": it " + Info.Reason +
            " [" + Info.Name + "]");
  for (const Call &Link : Found.Chain)
    print(Link.Where, SourceMgr::DK_Note,
          "'" + Link.Caller + "' calls '" + Link.Callee + "' here");
  if (Found.Where.Line != Subject.Where.Line || !Found.Detail.empty() ||
      !Found.Chain.empty())
    print(Found.Where, SourceMgr::DK_Note,
          Found.Detail.empty() ? "this is the place" : Found.Detail);
  print(Subject.Where, SourceMgr::DK_Note,
        formatv(false, Info.Advice.str().c_str(), Subject.Name), false);
}

std::string reasonFor(const Kernel &Subject) {
  const Finding *Main = mainFinding(Subject);
  return Main ? "it " + infoFor(Main->Kind).Reason.str() : "";
}

json::Value jsonText(const std::string &Text) {
  return json::isUTF8(Text) ? Text : json::fixUTF8(Text);
}

} // namespace

Summary summarise(ArrayRef<Plan> Units) {
  Summary All;
  for (const Plan &Unit : Units) {
    for (const auto &[Key, Subject] : Unit.Kernels) {
      const Kernel *&Worst = All.Kernels[Key];
      if (!Worst || !mainFinding(*Worst) ||
          verdictOn(Subject) > verdictOn(*Worst))
        Worst = &Subject;
    }
    for (const auto &[Key, Site] : Unit.Launches)
      All.Launches.emplace(Key, &Site);
  }
  return All;
}

bool diagnose(const Summary &All) {
  bool Accepted = true;
  for (const auto &[Key, Subject] : All.Kernels) {
    const Finding *Main = mainFinding(*Subject);
    if (Main && Main->Kind != FindingKind::Excluded)
      diagnose(*Subject, *Main);
    Accepted &= verdictOn(*Subject) != Verdict::Rejected;
  }
  return Accepted;
}

void diagnoseOtherError(const Plan &Unit) {
  if (Unit.FirstError && none_of(Unit.Kernels, [](const auto &Entry) {
        return Entry.second.Findings.count(FindingKind::ParseError) != 0;
      }))
    print(Unit.FirstError->Where, SourceMgr::DK_Warning,
          "Clang cannot parse this, so kernels or launches may be missing from "
          "the result: " +
              Unit.FirstError->Detail + " [parse-error]");
}

void printText(const Summary &All, raw_ostream &Out) {
  for (const auto &[Key, Subject] : All.Kernels) {
    Out << Subject->Where.File << ':' << Subject->Where.Line << ": kernel '"
        << Subject->Name << "': " << nameOf(verdictOn(*Subject));
    if (mainFinding(*Subject))
      Out << " (" << reasonFor(*Subject) << ')';
    Out << '\n';
  }
  for (const auto &[Key, Site] : All.Launches)
    Out << Site->Where.File << ':' << Site->Where.Line << ": launch of '"
        << Site->KernelName << "'\n";
}

void printJson(const Summary &All, raw_ostream &Out) {
  json::OStream Json(Out, 2);
  const auto Place = [&](const Location &Where) {
    Json.attribute("file", jsonText(Where.File));
    Json.attribute("line", Where.Line);
  };
  Json.object([&] {
    Json.attributeArray("kernels", [&] {
      for (const Kernel *Subject : make_second_range(All.Kernels))
        Json.object([&] {
          Json.attribute("name", jsonText(Subject->Name));
          Place(Subject->Where);
          Json.attribute("verdict", nameOf(verdictOn(*Subject)));
          Json.attribute("reason", reasonFor(*Subject));
          // Kernels are interrupted between blocks, never inside one.
          Json.attribute("safepoints", 0);
        });
    });
    Json.attributeArray("launches", [&] {
      for (const Launch *Site : make_second_range(All.Launches))
        Json.object([&] {
          Json.attribute("kernel", jsonText(Site->KernelName));
          Place(Site->Where);
        });
    });
  });
  Out << '\n';
}

} // namespace interruptify
