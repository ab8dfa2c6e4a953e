// The job's ways of resuming, and the fall from one to the next.
#ifndef CUINT_JOB_STRATEGIES_H
#define CUINT_JOB_STRATEGIES_H

#include "job/Advisor.h"
#include "resume/forward/FastForward.h"
#include "resume/image/ProcessImage.h"

namespace cuint {

class Strategies {
public:
  Strategies(Session &Owner, std::function<void(const Refusal &)> Refuse)
      : Run(Owner), Forward(Run, Marks, std::move(Refuse)) {}

  /// Returns the strategy that sees the calls, and that a save would use.
  ResumeStrategy &current() {
    return Run.State.isReplayable() && !isRedoing(Run)
               ? static_cast<ResumeStrategy &>(Forward)
               : Again;
  }
  FastForward &forward() { return Forward; }
  Redo &redo() { return Again; }
  MarkedLoop &marks() { return Marks; }
  ProcessImage &image() { return Image; }
  Advisor &advisor() { return Advice; }

  /// Starts recording, or catching up, once the checkpoint has been loaded.
  void begin() CUINT_LOCKED;
  /// Asks the current strategy, and gives every obstacle a reason. A stop waits
  /// for a mark that is on its way. The caller need not hold the job's mutex.
  std::optional<Obstacle> whyNoRerun(Occasion Why);
  /// The same, but an image will do unless a mark is about to give more.
  std::optional<Obstacle> whyNotNow(Occasion Why);

  /// A save has got no image, or with IsForGood none ever will. What a rerun
  /// would lose now counts.
  void loseImages(const std::string &Reason, bool IsForGood) CUINT_LOCKED;

  /// A job whose journal outgrows its state does better with images alone. This
  /// asks for one, to learn whether it can have them.
  void weighJournal() CUINT_LOCKED;
  /// A save has got an image, or one has been restored.
  void noteImage() CUINT_LOCKED;

  /// The program has done what a fast-forward could not repeat. This and the
  /// next throw Refusal if the saved run had not.
  void endReplay(const std::string &Reason) CUINT_LOCKED;
  /// From now on everything runs as usual. The checkpoint so far stays valid.
  void giveUp(const std::string &Reason) CUINT_LOCKED;
  /// Runs Action, and ends replay if that throws Failure.
  template <typename Callable>
  void orEndReplay(const Callable &Action) CUINT_LOCKED {
    try {
      Action();
    } catch (const Failure &Error) {
      if (Forward.isCatchingUp())
        throw Refusal{Error.what()};
      endReplay(Error.what());
    }
  }
  /// The GPU may hold state that checkpoints do not, so a jump could lose it.
  void noteUnsavedState(const std::string &Reason) CUINT_LOCKED;

  /// Gives all borrowed device memory back, which may mean waiting for the
  /// disk.
  void endLeases() CUINT_LOCKED;
  /// Does that if the program can allocate device memory unseen.
  void endLeasesIfBlind() CUINT_LOCKED;

private:
  void lower(Replay Level, const std::string &Reason) CUINT_LOCKED;
  bool isJournalCostly() const;

  Session &Run;
  MarkedLoop Marks{Run};
  FastForward Forward;
  Redo Again{Run, Marks};
  ProcessImage Image{Run};
  Advisor Advice{Run, Marks, Again};
  bool HasAskedForImage CUINT_GUARDED = false;
};

/// Refuses a fast-forward that the program has made impossible for that Reason.
Refusal unlikeSavedRun(const std::string &Reason);

} // namespace cuint

#endif // CUINT_JOB_STRATEGIES_H
