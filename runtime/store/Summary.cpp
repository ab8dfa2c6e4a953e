#include "store/Summary.h"

namespace cuint {

std::string describe(const LaunchProgress &Progress) {
  return inQuotes(Progress.Kernel) + " (" + Progress.Site + "), " +
         std::to_string(Progress.BlocksDone) + " of " +
         std::to_string(Progress.Blocks) + " blocks done" +
         (Progress.Suspended.Owners.empty()
              ? ""
              : " and " + std::to_string(countOf(Progress.Suspended)) +
                    " suspended");
}

uint64_t finishedLaunches(const ForwardState &Saved) {
  return Saved.Reached.Launches - Saved.Interrupted.size();
}

static std::string describeReplay(const Checkpoint &Saved) {
  if (const auto *Ranks = wayOf<RankList>(Saved))
    return "all " + std::to_string(Ranks->Parts.size()) + " ranks";
  const std::string Mark =
      Saved.Mark ? "mark " + std::to_string(Saved.Mark->Number) : "";
  if (wayOf<std::monostate>(Saved))
    return Saved.Mark ? "the job at " + Mark : "the job's readings";
  const std::string Since = Saved.Mark ? ", from " + Mark : "";
  if (const auto *Redo = wayOf<RedoState>(Saved))
    return describe(Redo->Progress) + Since;
  std::string Text;
  for (const InterruptedLaunch &Launch : gpusOf(Saved).Interrupted)
    Text += describe(Launch.Progress) + ", ";
  return (Text.empty() ? "the job " : Text) + "after " +
         describeLaunches(finishedLaunches(gpusOf(Saved))) + Since;
}

std::string describe(const Checkpoint &Saved) {
  if (!Saved.Image)
    return describeReplay(Saved);
  if (!wayOf<std::monostate>(Saved))
    return describeReplay(Saved) + ", as an image";
  std::string Text;
  for (const LaunchProgress &Launch : Saved.Image->Interrupted)
    Text += describe(Launch) + ", ";
  return (Text.empty() ? "the job " : Text) + "as an image";
}

const char *nameOfWay(const Checkpoint &Saved) {
  if (Saved.Image)
    return "image";
  constexpr std::array Names{"start", "fast-forward", "redo", "ranks"};
  return Saved.Mark ? "marks" : Names[Saved.CatchUp.index()];
}

uint64_t workKept(const Checkpoint &Saved) {
  if (Saved.Image)
    return Saved.Image->WorkNanoseconds;
  return Saved.WorkNanoseconds + (Saved.Mark && wayOf<RedoState>(Saved)
                                      ? Saved.Mark->WorkNanoseconds
                                      : 0);
}

std::string wayAndWork(const Checkpoint &Saved) {
  return nameOfWay(Saved) + (" " + std::to_string(workKept(Saved)));
}

} // namespace cuint
