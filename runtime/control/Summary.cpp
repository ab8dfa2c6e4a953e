#include "control/Summary.h"

namespace cuint {
namespace {

std::string describe(const LaunchProgress &Progress) {
  return inQuotes(Progress.Kernel) + " (" + Progress.Site + "), " +
         std::to_string(Progress.BlocksDone) + " of " +
         std::to_string(Progress.Blocks) + " blocks done" +
         (Progress.Suspended.Owners.empty()
              ? ""
              : " and " + std::to_string(countOf(Progress.Suspended)) +
                    " suspended");
}

} // namespace

uint64_t finishedLaunches(const ForwardState &Saved) {
  return Saved.Reached.Launches - Saved.Interrupted.size();
}

std::string describe(const Checkpoint &Saved) {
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

std::string wayAndWork(const Checkpoint &Saved) {
  const bool IsRedo = Saved.Resumes == Way::Redo;
  if (!Saved.Mark)
    return (IsRedo ? "redo " : "fast-forward ") +
           std::to_string(Saved.WorkNanoseconds);
  return "marks " + std::to_string(Saved.WorkNanoseconds +
                                   (IsRedo ? Saved.Mark->WorkNanoseconds : 0));
}

} // namespace cuint
