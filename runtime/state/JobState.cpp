#include "state/JobState.h"

#include "support/Log.h"
#include "support/Trace.h"

#include <array>

namespace cuint {
namespace {

bool isAllowed(RunState From, RunState To, RunState Settled) {
  switch (From) {
  case RunState::Running:
    return To == RunState::Quiescing;
  case RunState::Quiescing:
    return To != RunState::Quiescing && To != RunState::Parked;
  case RunState::Capturing:
    return To == Settled;
  case RunState::Paused:
    return To != RunState::Paused && To != RunState::Quiescing;
  case RunState::Parked:
    return To == RunState::Paused;
  }
  return false;
}

void require(bool IsAllowed, const char *State) {
  if (IsAllowed)
    return;
  logError(std::string("internal error: the job cannot become ") + State);
  std::abort();
}

} // namespace

const char *nameOf(RunState State) {
  constexpr std::array Names{"running", "quiescing", "capturing", "paused",
                             "parked"};
  return Names[static_cast<size_t>(State)];
}

bool JobState::advance(Phase Next) {
  for (Phase Old = CurrentPhase; Old < Next;)
    if (CurrentPhase.compare_exchange_weak(Old, Next)) {
      Changed.wakeAll();
      return true;
    }
  return false;
}

void JobState::enter(RunState Next) {
  require(isAllowed(CurrentRun, Next, SettledRun), nameOf(Next));
  const Traced Event(nameOf(Next));
  if (Next != RunState::Quiescing && Next != RunState::Capturing)
    SettledRun = Next;
  CurrentRun = Next;
  Changed.wakeAll();
}

void JobState::lower(Replay Next, const std::string &Why) {
  require(Next > CurrentReplay, "less replayable");
  if (isReplayable())
    Reason.set(Why);
  if (Next == Replay::None)
    LastReason.set(Why);
  CurrentReplay = Next;
  Changed.wakeAll();
}

} // namespace cuint
