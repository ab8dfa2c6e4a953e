// A way of resuming: what it needs to know of each call, when it can be saved,
// and how it captures and restores the job.
//
// To add a way of resuming:
//
// 1. Describe what it saves in a struct with CUINT_STORED, in
//    store/Checkpoint.h, and append that to Checkpoint::CatchUp. Name it in
//    store/Summary.cpp.
// 2. Implement ResumeStrategy in a folder of resume/, and list the folder in
//    test/check_layers.py.
// 3. Make it a field of Strategies. Have current() choose it, and begin()
//    restore its checkpoints. ResumePoint::takeUp decides what becomes of the
//    journal, and holdsCaller whether the program waits for a save that is
//    owed.
// 4. Test it in test/unit/job/StrategyTest.cpp. The coordinator, the writer and
//    the ranks need no change.
#ifndef CUINT_RESUME_COMMON_RESUMESTRATEGY_H
#define CUINT_RESUME_COMMON_RESUMESTRATEGY_H

#include "resume/common/Call.h"
#include "state/CallBarrier.h"
#include "store/BlobWriter.h"

namespace cuint {

enum class Action : uint8_t {
  Run,
  /// A restore will replace what the call would have changed.
  Skip,
  /// The journal has the call's answer, which afterCall() hands over.
  Answered,
};

/// Why a save is wanted.
enum class Occasion : uint8_t { Interval, Request, Stop };

/// Why nothing can be saved now.
struct Obstacle {
  enum Kind : uint8_t {
    Lasts,
    /// A better moment is near, and a stop should wait for it.
    Passes,
    /// The program is not replayable, so another strategy must take over.
    EndsReplay,
  };
  Kind Outlook = Lasts;
  /// It is empty if there is simply no work to save.
  std::string Reason{};
  /// It concerns a launch that is running, so a stop does not wait for a mark.
  bool IsOfLaunch = false;
};

class ResumeStrategy {
public:
  virtual ~ResumeStrategy() = default;

  /// If one of these two throws Failure, the program is no longer replayable.
  virtual Action beforeCall(Call &Next) CUINT_LOCKED = 0;
  /// Counts the call before all else.
  virtual void afterCall(Call &Made, cudaError_t Result) CUINT_LOCKED = 0;

  /// The caller need not hold the job's mutex. Nor does this wait for it while
  /// there is no work to save, so that a stop which saves nothing is never
  /// late.
  virtual std::optional<Obstacle> whyNotNow(Occasion Why) const = 0;
  /// False if the last checkpoint has all that a new one would. Throws Failure.
  virtual bool hasNews() const CUINT_LOCKED { return true; }
  /// Does what it can of capture() before the GPUs have to wait. Out may be
  /// null.
  virtual std::optional<Obstacle> prepare(BlobWriter *Out) CUINT_LOCKED = 0;
  /// Describes the quiesced job in Saved, and adds its blobs to Out. Throws
  /// Failure.
  virtual std::optional<Obstacle> capture(Checkpoint &Saved,
                                          BlobWriter &Out) CUINT_LOCKED = 0;

  /// The rerun is at the checkpoint's origin, and is to catch up from there.
  /// Throws Refusal or Failure.
  virtual void restore(const Checkpoint &Saved) CUINT_LOCKED = 0;
};

} // namespace cuint

#endif // CUINT_RESUME_COMMON_RESUMESTRATEGY_H
