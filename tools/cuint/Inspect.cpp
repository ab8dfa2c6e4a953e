// 'cuint inspect' and 'cuint verify'.
#include "Directory.h"
#include "Json.h"
#include "Stored.h"
#include "Text.h"
#include "store/Summary.h"

#include <algorithm>
#include <set>
#include <sys/mman.h>

namespace cuint::tool {
namespace {

std::vector<LaunchProgress> launchesIn(const Checkpoint &Saved) {
  if (Saved.Image && wayOf<std::monostate>(Saved))
    return Saved.Image->Interrupted;
  if (const auto *Redo = wayOf<RedoState>(Saved))
    return {Redo->Progress};
  std::vector<LaunchProgress> All;
  All.reserve(gpusOf(Saved).Interrupted.size());
  for (const InterruptedLaunch &Launch : gpusOf(Saved).Interrupted)
    All.push_back(Launch.Progress);
  return All;
}

std::string explainWay(const Checkpoint &Saved) {
  if (const auto *Ranks = wayOf<RankList>(Saved))
    return "with " + countOf(Ranks->Parts.size(), "MPI rank");
  if (!keepsWork(Saved))
    return "from the start, having no GPU work to keep";
  if (Saved.Mark)
    return "by marks: the set-up runs again, and then jumps to mark " +
           std::to_string(Saved.Mark->Number);
  if (wayOf<RedoState>(Saved))
    return "by redo: all work before that launch runs again";
  return "by fast-forward: host code runs again, and skips " +
         describeLaunches(finishedLaunches(gpusOf(Saved)));
}

double secondsKept(const StoredGeneration &Found) {
  double Most = static_cast<double>(workKept(Found.Saved)) / NanosPerSecond;
  for (const StoredGeneration &Rank : Found.Ranks)
    Most = std::max(Most, secondsKept(Rank));
  return Most;
}

std::string labelled(std::string Label, const std::string &Value) {
  Label.resize(std::max<size_t>(Label.size() + 1, 12), ' ');
  return Label + printable(Value) + "\n";
}

/// Lists the executable and the libraries, which a resume must find unchanged.
std::set<std::string> codeOf(const ImageState &Image) {
  std::set<std::string> Paths;
  for (const SavedMapping &Each : Image.Process.Mappings)
    if (Each.Kind == Backing::PrivateFile && (Each.Access & PROT_EXEC) != 0)
      Paths.insert(Each.Path);
  return Paths;
}

std::vector<std::string> needsOf(const ImageState &Image) {
  const MachineTraits &Machine = Image.Process.Machine;
  std::vector<std::string> Needs;
  Needs.reserve(Image.Gpus.size());
  for (const GpuIdentity &Each : Image.Gpus)
    Needs.push_back("a GPU like " + Each.Name);
  Needs.insert(Needs.end(),
               {describeBytes(Image.DeviceBytes) +
                    " of device memory, and what CUDA and its libraries take",
                "a processor like " + Machine.Processor,
                "Linux " + Machine.Kernel + ", or one with the same vDSO",
                "to be started in " + Image.Inputs.Directory});
  for (const std::string &Path : codeOf(Image))
    Needs.push_back("the same " + Path);
  return Needs;
}

Json imageAsJson(const Checkpoint &Saved) {
  if (!Saved.Image)
    return {};
  const ImageState &Image = *Saved.Image;
  Json Gpus = Json::array();
  for (const GpuIdentity &Each : Image.Gpus)
    Gpus.push_back(Each.Name);
  return {{"gpus", Gpus},
          {"device_bytes", Image.DeviceBytes},
          {"processor", Image.Process.Machine.Processor},
          {"kernel", Image.Process.Machine.Kernel},
          {"directory", Image.Inputs.Directory},
          {"code", codeOf(Image)},
          {"can_replay", keepsWork(Saved)}};
}

std::string describeWork(const Checkpoint &Saved, const std::string &Indent) {
  std::string Text;
  for (const LaunchProgress &Launch : launchesIn(Saved))
    Text += labelled(Indent + "kernel", describe(Launch));
  if (!Saved.Image)
    return Text + labelled(Indent + "resumes", explainWay(Saved));
  Text += labelled("resumes", "from its image, where that fits");
  for (const std::string &Need : needsOf(*Saved.Image))
    Text += labelled("needs", Need);
  return Text + labelled("otherwise", keepsWork(Saved) ? explainWay(Saved)
                                                       : "the run is refused");
}

std::string asText(const StoredGeneration &Found) {
  std::string Text =
      labelled("program", Found.Saved.Program) +
      labelled("generation", std::to_string(Found.Number) + ", in format " +
                                 std::to_string(Found.Format)) +
      labelled("saved", describeSpan(Found.Age) + " ago, after " +
                            describeSpan(secondsKept(Found)) + " of work") +
      labelled("size", describeBytes(Found.Bytes)) +
      describeWork(Found.Saved, "");
  for (size_t Rank = 0; Rank < Found.Ranks.size(); ++Rank)
    Text += labelled("rank " + std::to_string(Rank),
                     describeBytes(Found.Ranks[Rank].Bytes)) +
            describeWork(Found.Ranks[Rank].Saved, "  ");
  return Text;
}

Json workAsJson(const StoredGeneration &Found) {
  const Checkpoint &Saved = Found.Saved;
  Json Kernels = Json::array();
  for (const LaunchProgress &Launch : launchesIn(Saved))
    Kernels.push_back(
        kernelAsJson(Launch.Kernel, Launch.Site,
                     {{"blocks", Launch.Blocks},
                      {"blocks_done", Launch.BlocksDone},
                      {"blocks_suspended", cuint::countOf(Launch.Suspended)}}));
  return {{"bytes", Found.Bytes},
          {"work_seconds", secondsKept(Found)},
          {"resumes", nameOfWay(Saved)},
          {"launches", finishedLaunches(gpusOf(Saved))},
          {"mark", Saved.Mark ? Json(Saved.Mark->Number) : Json()},
          {"kernels", Kernels}};
}

std::string asJson(const StoredGeneration &Found) {
  Json Out{{"program", Found.Saved.Program},
           {"generation", Found.Number},
           {"format", Found.Format},
           {"age_seconds", Found.Age}};
  Out.update(workAsJson(Found));
  Out["image"] = imageAsJson(Found.Saved);
  Json &Ranks = Out["ranks"] = Json::array();
  for (const StoredGeneration &Rank : Found.Ranks) {
    Ranks.push_back({{"rank", Ranks.size()}});
    Ranks.back().update(workAsJson(Rank));
  }
  return oneLine(Out) + "\n";
}

std::string describeDamage(const StoredGeneration &Found) {
  return "generation " + std::to_string(Found.Number) +
         " is damaged: " + Found.Damage;
}

int complainOfNone(const DirectoryRequest &Asked) {
  return complain("there is no checkpoint in " + inQuotes(Asked.Directory));
}

} // namespace

int inspect(const DirectoryRequest &Asked) {
  const std::vector<StoredGeneration> All = readStored(Asked.Directory, false);
  for (const StoredGeneration &Found : All) {
    if (Found.Damage.empty())
      return print(Asked.AsJson ? asJson(Found) : asText(Found));
    complain(describeDamage(Found));
  }
  return All.empty() ? complainOfNone(Asked) : 1;
}

int verify(const DirectoryRequest &Asked) {

  const std::vector<StoredGeneration> All = readStored(Asked.Directory, true);
  bool IsGood = !All.empty();
  const StoredGeneration *Usable = nullptr;
  Json Rows = Json::array();
  std::string Text;
  for (const StoredGeneration &Found : All) {
    const bool IsWhole = Found.Damage.empty();
    IsGood &= IsWhole;
    if (IsWhole && !Usable)
      Usable = &Found;
    Rows.push_back({{"generation", Found.Number},
                    {"bytes", IsWhole ? Json(Found.Bytes) : Json()},
                    {"damage", nullIfEmpty(Found.Damage)}});
    Text += IsWhole ? "generation " + std::to_string(Found.Number) +
                          " is good: " + describeBytes(Found.Bytes)
                    : printable(describeDamage(Found));
    Text += "\n";
  }
  if (All.empty())
    complainOfNone(Asked);
  else if (!IsGood)
    Text += Usable ? "a resume would use generation " +
                         std::to_string(Usable->Number) + "\n"
                   : "a resume would be refused\n";
  if (Asked.AsJson)
    Text = oneLine({{"good", IsGood}, {"generations", Rows}}) + "\n";
  return print(Text, IsGood ? 0 : 1);
}

} // namespace cuint::tool
