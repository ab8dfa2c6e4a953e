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

std::string describe(const Checkpoint &Saved) {
  if (Saved.Resumes == Way::Ranks)
    return "all " + std::to_string(Saved.Parts.size()) + " ranks";
  if (Saved.Resumes == Way::Start)
    return "the job's readings";
  const std::string Mark =
      Saved.Mark ? "mark " + std::to_string(Saved.Mark->Number) : "";
  if (Saved.Resumes == Way::Jump)
    return "the job at " + Mark;
  const std::string Since = Saved.Mark ? ", from " + Mark : "";
  if (Saved.Resumes == Way::Redo)
    return describe(Saved.Redo.Progress) + Since;
  std::string Text;
  for (const InterruptedLaunch &Launch : Saved.Forward.Interrupted)
    Text += describe(Launch.Progress) + ", ";
  return (Text.empty() ? "the job " : Text) + "after " +
         describeLaunches(finishedLaunches(Saved.Forward)) + Since;
}

const char *nameOfWay(const Checkpoint &Saved) {
  return Saved.Mark                    ? "marks"
         : Saved.Resumes == Way::Redo  ? "redo"
         : Saved.Resumes == Way::Ranks ? "ranks"
         : Saved.Resumes == Way::Start ? "start"
                                       : "fast-forward";
}

uint64_t workKept(const Checkpoint &Saved) {
  return Saved.WorkNanoseconds + (Saved.Mark && Saved.Resumes == Way::Redo
                                      ? Saved.Mark->WorkNanoseconds
                                      : 0);
}

std::string wayAndWork(const Checkpoint &Saved) {
  return nameOfWay(Saved) + (" " + std::to_string(workKept(Saved)));
}

} // namespace cuint
