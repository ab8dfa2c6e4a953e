// The one loop that saves, stops, pauses and parks the job. In each turn all
// ranks vote, and then take the same step; one process is a group of one.
#ifndef CUINT_JOB_COORDINATOR_H
#define CUINT_JOB_COORDINATOR_H

#include "host/StopRequest.h"
#include "job/ControlServer.h"
#include "job/PauseControl.h"
#include "job/Snapshotter.h"
#include "mpi/RankGroup.h"

namespace cuint {

/// How a stop has ended.
struct StopOutcome {
  enum Kind : uint8_t { Saved, NothingNew, Failed, Refused };
  StopRequest Request;
  Kind Result;
  /// Why nothing was saved.
  std::string Reason{};
  /// How long the GPU took to stop, if that is known.
  std::optional<Duration> Drain{};
  /// All ranks have come to the same outcome.
  bool IsAgreed = true;
  /// The program takes the signal itself, so it goes on and ends as it chooses.
  bool GoesToProgram = false;
  /// Why no run of the job would save anything, or "".
  std::string WhyFutile{};
};

class Coordinator {
public:
  Coordinator(Session &Owner, Strategies &All, RankGroup &Ranks,
              StatusBoard &Shared, ControlServer &Control)
      : Run(Owner), Ways(All), Group(Ranks), Board(Shared), Server(Control) {}

  /// Takes turns until the job has stopped.
  StopOutcome run();
  /// Does what is due now. After a stop that has saved, the program stays held.
  std::optional<StopOutcome> turn();
  /// Lets the program go on after a stop, and gives it the signal.
  void handOver();

private:
  struct Vote;
  /// This rank's part in a save that all ranks have begun.
  struct Cut {
    bool HasSaved = false;
    bool HasRaces = false;
    /// This is the process that a new run has restored from the save.
    bool IsRestored = false;
    std::string Error{};
    std::optional<Obstacle> Obstruction{};
  };
  /// How the ranks' wait for a common mark has ended.
  enum class Meeting : uint8_t { Taken, PassedOver, Missed, CalledOff };
  using MaybeStop = std::optional<StopRequest>;

  Occasion occasion(const MaybeStop &Stop) const;
  void attend(Duration Patience = std::chrono::milliseconds(1));
  void judgeProgress() CUINT_LOCKED;
  void concludeStop(const Vote &All, StopOutcome &Outcome);
  Vote vote(const MaybeStop &Stop, const std::optional<Obstacle> &Why) const;
  std::optional<StopOutcome> act(const Vote &All,
                                 const std::optional<Obstacle> &Why);
  Duration napAfter(const Vote &All, const std::optional<Obstacle> &Why) const;

  bool canMeet() const;
  Meeting meet();
  std::optional<StopOutcome> saveAtNextMark();

  std::optional<StopOutcome> save(const MaybeStop &Stop, bool IsRequested);
  std::optional<StopOutcome> saveQuiesced(const MaybeStop &Stop,
                                          bool IsRequested) CUINT_LOCKED;
  Cut captureOwnPart(bool IsAble, Occasion Why) CUINT_LOCKED;
  void resumeFromImage() CUINT_LOCKED;
  SaveResult commit(const Cut &Made);
  std::optional<StopOutcome> missStop(const StopRequest &Request,
                                      const std::string &Reason);

  Session &Run;
  Strategies &Ways;
  RankGroup &Group;
  StatusBoard &Board;
  ControlServer &Server;
  PauseControl Pauses{Run, Ways, Board};
  Snapshotter Snapshots{Run, Ways, Board};
  Backoff Attempts;
  /// The ranks' save whose writes are still in progress.
  std::optional<Cut> Uncommitted;
  /// A request that waits for a rank to catch up, while the program goes on.
  bool IsRequestDeferred = false;
  Duration Nap{0};
  /// When the program was given a stop's signal, until saves begin again.
  std::optional<Clock::time_point> HandedOver;
};

} // namespace cuint

#endif // CUINT_JOB_COORDINATOR_H
