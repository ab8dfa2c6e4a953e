#include "interruptify/Analysis/Analyse.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

using namespace llvm;

namespace interruptify {
namespace {

/// Includes all that a pinned file includes, since it will name the originals.
std::set<std::string> pinnedFiles(ArrayRef<Plan> Units) {
  Strings Pending;
  for (const Plan &Unit : Units)
    for (const auto &[Path, File] : Unit.Files)
      if (File.Pinned)
        Pending.push_back(Path);
  std::set<std::string> Pinned;
  while (!Pending.empty()) {
    const std::string Path = Pending.back();
    Pending.pop_back();
    if (!Pinned.insert(Path).second)
      continue;
    for (const Plan &Unit : Units)
      if (const auto File = Unit.Files.find(Path); File != Unit.Files.end())
        for (const auto &[Offset, Directive] : File->second.Includes)
          append_range(Pending, Directive.Targets);
  }
  return Pinned;
}

/// A gate in a function that a kernel calls would skip that function.
bool opensOtherCode(ArrayRef<Plan> Units, const Position &BodyStart) {
  return any_of(Units, [&](const Plan &Unit) {
    const auto File = Unit.Files.find(BodyStart.Path);
    return File != Unit.Files.end() &&
           File->second.OtherBraces.count(BodyStart.Offset) != 0;
  });
}

void addFinding(Kernel &Subject, FindingKind Kind) {
  Subject.Findings.emplace(Kind, Finding{Kind, Subject.Where, "", {}});
  for (Instance &Each : make_second_range(Subject.Instances))
    Each.Findings.insert(Kind);
}

void applyChoices(Kernel &Subject, const Choices &Chosen) {
  const auto Names = [&](StringRef Name) { return namesKernel(Name, Subject); };
  if (any_of(Chosen.Excluded, Names))
    addFinding(Subject, FindingKind::Excluded);
  if (none_of(Chosen.AssumedIndependent, Names))
    return;
  for (const FindingKind Kind : to_vector(make_first_range(Subject.Findings)))
    if (infoFor(Kind).IsDoubt) {
      Subject.Findings.erase(Kind);
      for (Instance &Each : make_second_range(Subject.Instances))
        Each.Findings.erase(Kind);
    }
}

/// Whether Units define all those functions and all that they call, and each is
/// harmless.
bool areHarmless(const std::set<std::string> &Symbols, ArrayRef<Plan> Units) {
  SetVector<StringRef> Reached(Symbols.begin(), Symbols.end());
  for (size_t Next = 0; Next < Reached.size(); ++Next) {
    bool IsDefined = false;
    for (const Plan &Unit : Units)
      if (const auto Found = Unit.Exports.find(Reached[Next].str());
          Found != Unit.Exports.end()) {
        if (!Found->second.IsHarmless)
          return false;
        IsDefined = true;
        Reached.insert_range(Found->second.Imports);
      }
    if (!IsDefined)
      return false;
  }
  return true;
}

/// Gives a gate to a kernel that calls into other files. The runtime arms it
/// only if the functions that the linker has chosen are harmless.
void linkCalls(Kernel &Subject, ArrayRef<Plan> Units, const Choices &Chosen) {
  const auto IsUnseen = [](const Instance &Each) {
    return Each.Findings.count(FindingKind::UnseenCode) != 0;
  };
  auto Instances = make_second_range(Subject.Instances);
  for (Instance &Each : Instances)
    if (IsUnseen(Each) && !Each.Imports.empty() &&
        (Chosen.IsPartOfProgram || areHarmless(Each.Imports, Units))) {
      Each.Findings.erase(FindingKind::UnseenCode);
      Each.Findings.insert(FindingKind::LinkedCode);
    }
  if (Subject.Instances.empty() || any_of(Instances, IsUnseen))
    return;
  if (auto Found = Subject.Findings.extract(FindingKind::UnseenCode)) {
    Found.key() = Found.mapped().Kind = FindingKind::LinkedCode;
    Subject.Findings.insert(std::move(Found));
  }
}

void settleSafepoints(Kernel &Subject, const Plan &Unit,
                      const Choices &Chosen) {
  if (!Subject.Stops || safepointsIn(Subject) == 0)
    return;
  std::set<Position> Pinned;
  for (const Position &Start : make_first_range(Subject.Stops->Callees))
    if (Unit.Files.at(Start.Path).Pinned)
      Pinned.insert(Start);
  if (!getsGate(Subject) && mainFinding(Subject))
    Subject.Stops =
        noSafepoints("it " + infoFor(mainFinding(Subject)->Kind).Reason.str());
  else if (modeFor(Subject, Chosen) == SafepointMode::None)
    Subject.Stops = noSafepoints("it is built with --safepoints=none");
  else if (Subject.BodyStarts.size() != 1 ||
           Unit.Files.at(Subject.BodyStarts.begin()->Path).Pinned)
    Subject.Stops = noSafepoints("it is in a file that is not being written");
  else if (!Pinned.empty())
    dropCallees(*Subject.Stops, Pinned,
                "its loop is in a file that is not being written");
}

} // namespace

SafepointMode modeFor(const Kernel &Subject, const Choices &Chosen) {
  return any_of(Chosen.WithSafepoints,
                [&](StringRef Name) { return namesKernel(Name, Subject); })
             ? SafepointMode::All
             : Chosen.Mode;
}

void shareSafepoints(MutableArrayRef<Plan> Units) {
  std::map<SourceKey, std::optional<Safepoints>> Agreed;
  for (const Plan &Unit : Units)
    for (const auto &[Key, Subject] : Unit.Kernels)
      merge(Subject.Stops, Agreed[Key]);
  for (Plan &Unit : Units)
    for (auto &[Key, Subject] : Unit.Kernels)
      Subject.Stops = Agreed[Key];
}

bool namesKernel(StringRef Name, const Kernel &Subject) {
  return StringRef("::" + Subject.Name)
      .ends_with(Name.starts_with("::") ? Name.str() : "::" + Name.str());
}

void settle(MutableArrayRef<Plan> Units, const Choices &Chosen) {
  const std::set<std::string> Pinned = pinnedFiles(Units);
  // A header has one copy, and so one name, however each unit reaches it.
  std::map<SourceKey, Location> Places;
  for (Plan &Unit : Units) {
    const auto WhyNotEdit =
        [&](const std::string &Path) -> std::optional<FindingKind> {
      if (Path.empty() || (Path != Unit.MainFile && Pinned.count(Path) != 0))
        return FindingKind::NotEditable;
      if (Path != Unit.MainFile && !Chosen.WritesHeaders)
        return FindingKind::HeaderNotWritten;
      return std::nullopt;
    };
    for (auto &[Path, File] : Unit.Files)
      File.Pinned = WhyNotEdit(Path).has_value();
    for (auto &[Key, Subject] : Unit.Kernels) {
      Subject.Where = Places.try_emplace(Key, Subject.Where).first->second;
      applyChoices(Subject, Chosen);
      linkCalls(Subject, Units, Chosen);
      for (const Position &Start : Subject.BodyStarts) {
        if (opensOtherCode(Units, Start))
          addFinding(Subject, FindingKind::SharedBrace);
        else if (const auto Why = WhyNotEdit(Start.Path);
                 Why && !hasGateAt(Unit, Start))
          addFinding(Subject, *Why);
      }
      settleSafepoints(Subject, Unit, Chosen);
    }
    // A macro's text gets a tag only if that suits every use of the macro.
    std::set<Position> Untaggable;
    for (const auto &[Key, Site] : Unit.Launches)
      if (Site.Begin.Path.empty())
        Untaggable.insert(std::get<1>(Key));
    for (auto &[Key, Site] : Unit.Launches)
      if (WhyNotEdit(Site.Begin.Path) ||
          Untaggable.count(std::get<1>(Key)) != 0)
        Site.Begin = {};
  }
  shareSafepoints(Units);
}

} // namespace interruptify
