// What the program's messages mean for a rerun: whether MPI can write memory
// that kernels reach, and which of several messages a call has taken.
#ifndef CUINT_MPI_MESSAGEORDERLOG_H
#define CUINT_MPI_MESSAGEORDERLOG_H

#include "resume/common/HostInputs.h"

namespace cuint {

/// Any thread may call any member.
class MessageOrderLog {
public:
  /// Starts to journal choices, once the ranks resume together. Those of the
  /// checkpoint are made again only if MayRepeat. LoadTime is how long the
  /// ranks took to read it.
  void follow(HostInputs &Journaled, bool MayRepeat, Duration LoadTime) {
    Joined = Clock::now();
    Allowance = std::chrono::seconds(10) + 3 * LoadTime;
    HasRaces = !MayRepeat;
    Readings = &Journaled;
  }

  /// Choose makes a call that takes one of several messages or requests. It is
  /// given the one that the recorded run took, if any, and gives its own, or a
  /// negative number. IsReady tells whether that one has come.
  void choose(const std::function<bool(int)> &IsReady,
              const std::function<int(std::optional<int>)> &Choose);
  /// Notes a call that chooses a message, and cannot repeat its choice.
  void noteRace(const char *Function);
  bool hasMatches() const { return HasMatches; }
  bool hasRaces() const { return HasRaces; }

  /// Note an operation that may go on after its call; for the second, on memory
  /// that kernels reach.
  void noteLasting() { AnyLasts = true; }
  void noteLastingOnGpu() { MayWrite = true; }
  /// Notes that kernels can now reach memory that an earlier operation may use.
  void noteRegistered() {
    if (AnyLasts)
      MayWrite = true;
  }
  bool mayWriteUnseen() const { return MayWrite; }
  void noteNotReplayable() { IsNotReplayable = true; }
  /// Whether the next buffer could tell nothing new.
  bool knowsAllOf(bool Lasts) const {
    return IsNotReplayable && (MayWrite || !Lasts);
  }

private:
  std::optional<int> awaitChoice(uint64_t Recorded,
                                 const std::function<bool(int)> &IsReady);

  Clock::time_point Joined;
  Duration Allowance{0};
  std::atomic<HostInputs *> Readings{nullptr};
  std::atomic<bool> HasMatches{false};
  std::atomic<bool> HasRaces{false};
  std::atomic<bool> HasWarned{false};
  std::atomic<bool> AnyLasts{false};
  std::atomic<bool> MayWrite{false};
  std::atomic<bool> IsNotReplayable{false};
};

} // namespace cuint

#endif // CUINT_MPI_MESSAGEORDERLOG_H
