// Answers a replayable program from the journal while its rerun catches up. No
// answer is given before the calls so far are known to be those of the recorded
// run.
#ifndef CUINT_RESUME_FORWARD_PLAYER_H
#define CUINT_RESUME_FORWARD_PLAYER_H

#include "resume/common/Transfer.h"
#include "resume/forward/Answer.h"

#include <deque>
#include <set>

namespace cuint {

/// Members throw Refusal, or Failure for a journal that cannot be read. A
/// Position includes the call at hand. A Stream is given only if host callbacks
/// still hold it up: then the work is done behind them, and this object must
/// outlive it.
class Player {
public:
  /// Refuse must end the process; it serves where nothing can be thrown.
  Player(const Generation &From, const ForwardState &End, bool Force,
         const DivergenceChecker &Steps, const AddressSpace &Known,
         std::function<void(const Refusal &)> Refuse);

  /// Notes that the run has jumped to a mark, which had that position.
  void startAt(const Position &Mark) {
    LateInputs = Mark.LateInputs;
    GoodSteps = Past.history().Length;
  }
  const Position &target() const { return Target; }
  /// Whether the checkpoint relies on that call to upload chunks again.
  bool repeatsUpload(uint64_t Call) const { return Uploads.count(Call) != 0; }

  /// The error with which that call failed in the recorded run, if it did.
  std::optional<uint64_t> errorOf(uint64_t Call) const;
  void error(const Position &At);
  Reply reply(const Position &At);
  void download(const Position &At, const Transfer &Shape, CUstream Stream);
  /// Checks an asynchronous upload from pinned memory.
  void upload(const Transfer &Shape, CUstream Stream);
  /// Calls Visit once with a copy of each upload that was behind a callback,
  /// and has been made since.
  void forEachHeldUpload(const std::function<void(const Transfer &)> &Visit);
  /// Checks the run at the target's number of calls, once no callback is left.
  void checkArrival(const Position &At);

private:
  /// An upload's digest, or a check of what the earlier ones add up to.
  struct LateEntry {
    bool IsCheck = false;
    bool Known = true;
    Digest Value;
  };

  Answer take(const Position &At, AnswerKind Kind, uint64_t Size,
              bool WaitForUploads);
  Refusal difference(bool InForm) const;
  void readNext();
  void keepHeldUpload(const Transfer &Shape);
  /// Checks the late inputs that are known, and returns whether none is left.
  bool settle();

  TapeReader In;
  std::optional<Answer> Next;
  Position Target;
  std::set<uint64_t> Uploads;
  bool Forced;
  const DivergenceChecker &Past;
  /// The number of steps up to the last answer, which have all matched.
  uint64_t GoodSteps = 0;
  const AddressSpace &Addresses;
  std::function<void(const Refusal &)> RefuseNow;

  std::mutex LateLock;
  std::deque<LateEntry> LateQueue;
  std::vector<std::pair<Transfer, std::string>> HeldUploads;
  Digest LateInputs;
  bool UploadsMayBeHeld = false;
};

} // namespace cuint

#endif // CUINT_RESUME_FORWARD_PLAYER_H
