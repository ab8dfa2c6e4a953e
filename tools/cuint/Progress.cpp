#include "Progress.h"

#include <algorithm>

namespace cuint::tool {
namespace {

struct Resume {
  /// How far into the work the checkpoint was made.
  double Position;
  /// How long it took to get there again, without the set-up.
  double Repeated;
};

/// The share of the work before a checkpoint that catching up does not cost
/// again. The runtime cannot know it, since it does not time the host's work.
double sparedShare(const std::vector<Resume> &Resumes) {
  const Resume &First = Resumes.front();
  const Resume &Last = Resumes.back();
  double Repeated = Last.Position > 0 ? Last.Repeated / Last.Position : 1;
  // Restoring memory costs the same however far the job has come, which would
  // count against a short job. Only a cost that grows is repeated work.
  if (Last.Position > First.Position)
    Repeated = std::min(Repeated, (Last.Repeated - First.Repeated) /
                                      (Last.Position - First.Position));
  return std::clamp(1 - Repeated, 0.0, 1.0);
}

template <typename T> void raiseTo(T &Most, T Value) {
  Most = std::max(Most, Value);
}

} // namespace

const Event *startOfWork(const Attempt &Run) {
  for (const EventKind Kind :
       {EventKind::Working, EventKind::Opened, EventKind::Started})
    if (const Event *Found = Run.first(Kind))
      return Found;
  return nullptr;
}

const Event *endOfCatchingUp(const Attempt &Run) {
  const Event *Restarted = Run.first(EventKind::Restarted);
  return Restarted ? Restarted : Run.first(EventKind::Resumed);
}

Progress measureProgress(const std::vector<Attempt> &Attempts) {
  Progress Sum;
  std::vector<Resume> Resumes;
  // How far into the work the checkpoint is.
  double Position = 0;
  double KeptBefore = 0;
  for (const Attempt &Run : Attempts) {
    const Event *Start = startOfWork(Run);
    const Event *CaughtUp = endOfCatchingUp(Run);
    if (!Start)
      continue;
    double From = 0;
    Sum.Claimed = 0;
    if (CaughtUp && CaughtUp->Kind == EventKind::Resumed) {
      From = Position;
      Sum.Claimed = std::min(CaughtUp->Kept, Position);
      Sum.Advances += CaughtUp->Kept > KeptBefore ? 1 : 0;
      KeptBefore = CaughtUp->Kept;
      raiseTo(Sum.CatchUp, CaughtUp->Time - Run.Began);
      // An image repeats nothing, however long it takes to restore.
      const double Repeated =
          CaughtUp->Way == "image" ? 0 : CaughtUp->Time - Start->Time;
      Resumes.push_back({Position, std::max(Repeated, 0.0)});
      if (Sum.Ways.find(CaughtUp->Way) == std::string::npos)
        Sum.Ways += (Sum.Ways.empty() ? "" : ", ") + CaughtUp->Way;
    }
    if (!Run.WasInterrupted || !Run.Signalled)
      continue;

    const double Signalled = *Run.Signalled;
    ++Sum.Interruptions;
    const double Began = (CaughtUp ? CaughtUp : Start)->Time;
    const double Cut = std::max(Signalled, Began);
    double SafeUntil = Began;
    if (const Event *Save = Run.last(EventKind::Saved)) {
      Sum.Saved = true;
      SafeUntil = std::clamp(Save->Time, Began, Cut);
      Position = From + SafeUntil - Began;
    }
    for (const Event &Each : Run.Events)
      raiseTo(Sum.SaveBytes, Each.Bytes);
    Sum.Done += Cut - Began;
    raiseTo(Sum.Lost, Cut - SafeUntil);
    raiseTo(Sum.StopTime, Run.Ended - Signalled);
    raiseTo(Sum.DiskBytes, Run.DiskBytes);
  }
  Sum.Resumes = Resumes.size();
  if (!Resumes.empty())
    Sum.Kept =
        std::min(Sum.Claimed, Resumes.back().Position * sparedShare(Resumes));
  return Sum;
}

} // namespace cuint::tool
