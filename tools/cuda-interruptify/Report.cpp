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
  const StringRef Outcome = IsError ? "cannot be made interruptible"
                            : getsGate(Subject)
                                ? "is left alone in some instances"
                                : "is left alone";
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

/// Warns of an error that no kernel's diagnostic has shown.
void diagnoseOtherError(const Plan &Unit) {
  if (!Unit.FirstError ||
      any_of(make_second_range(Unit.Kernels), [](const Kernel &Subject) {
        return Subject.Findings.count(FindingKind::ParseError) != 0 ||
               Subject.Findings.count(FindingKind::UnreadDefinition) != 0;
      }))
    return;
  print(Unit.FirstError->Where, SourceMgr::DK_Warning,
        "Clang cannot parse this, so launches and template instances may be "
        "missing from the result: " +
            Unit.FirstError->Detail + " [parse-error]");
  print(Unit.FirstError->Where, SourceMgr::DK_Note,
        "a kernel that is missed runs unprotected, with a warning; change this "
        "line if that happens",
        false);
}

/// The name ends the first line.
std::string withName(Notice Kind, const Twine &Message) {
  std::string Text = Message.str();
  return Text.insert(std::min(Text.find('\n'), Text.size()),
                     " [" + nameOf(Kind).str() + "]");
}

void printNotice(const std::string &Level, const std::string &Message) {
  errs() << "cuda-interruptify: " + Level + ": " + Message + "\n";
}

std::string reasonFor(const Kernel &Subject) {
  const Finding *Main = mainFinding(Subject);
  return Main ? "it " + infoFor(Main->Kind).Reason.str() : "";
}

/// Each has a place. A kernel without a gate has none.
std::vector<Miss> missesOf(const Kernel &Subject) {
  if (!Subject.Stops || !getsGate(Subject))
    return {};
  std::vector<Miss> Misses = Subject.Stops->Misses;
  for (Miss &Each : Misses)
    if (Each.Where.Line == 0)
      Each.Where = Subject.Where;
  return Misses;
}

json::Value jsonText(const std::string &Text) {
  return json::isUTF8(Text) ? Text : json::fixUTF8(Text);
}

} // namespace

Summary summarise(ArrayRef<Plan> Units) {
  Summary All;
  for (const Plan &Unit : Units) {
    for (const auto &[Key, Subject] : Unit.Kernels) {
      if (Subject.IsLibrary && !getsGate(Subject))
        continue;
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

bool diagnose(ArrayRef<Plan> Units) {
  bool Accepted = true;
  for (const auto &[Key, Subject] : summarise(Units).Kernels) {
    const Finding *Main = mainFinding(*Subject);
    if (Main && Main->Kind != FindingKind::Excluded &&
        verdictOn(*Subject) != Verdict::Interruptible)
      diagnose(*Subject, *Main);
    Accepted &= verdictOn(*Subject) != Verdict::Rejected;
  }
  for_each(Units, diagnoseOtherError);
  return Accepted;
}

void warn(Notice Kind, const Twine &Message) {
  printNotice("warning", withName(Kind, Message));
}

Error failure(Notice Kind, const Twine &Message) {
  return createStringError(withName(Kind, Message));
}

Error failure(Notice Kind, Error Cause) {
  return Cause ? failure(Kind, toString(std::move(Cause))) : Error::success();
}

void printError(Error Problems) {
  handleAllErrors(std::move(Problems), [](const ErrorInfoBase &Problem) {
    printNotice("error", Problem.message());
  });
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
  for (const auto &[Key, Subject] : All.Kernels) {
    if (const unsigned Count = safepointsIn(*Subject))
      Out << Subject->Where.File << ':' << Subject->Where.Line << ": " << Count
          << (Count == 1 ? " safepoint" : " safepoints") << " in '"
          << Subject->Name << "'\n";
    for (const auto &[Reason, Where] : missesOf(*Subject))
      Out << Where.File << ':' << Where.Line << ": no safepoint "
          << (safepointsIn(*Subject) != 0 ? "here " : "") << "in '"
          << Subject->Name << "': " << Reason << '\n';
  }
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
          Json.attribute("safepoints", safepointsIn(*Subject));
          Json.attributeArray("no_safepoint", [&] {
            for (const Miss &Each : missesOf(*Subject))
              Json.object([&] {
                Json.attribute("reason", jsonText(Each.Reason));
                Place(Each.Where);
              });
          });
          const Finding *Main = mainFinding(*Subject);
          Json.attribute("diagnostic",
                         Main ? StringRef(infoFor(Main->Kind).Name) : "");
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
