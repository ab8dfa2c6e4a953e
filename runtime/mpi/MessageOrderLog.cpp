#include "mpi/MessageOrderLog.h"

#include <climits>
#include <thread>

namespace cuint {

// A record is the seconds since MPI_Init times 2^32, and one more than the
// choice. A rerun comes there sooner, so a message that is much later will not
// come at all: the rerun has other inputs, or has lost a race.
std::optional<int>
MessageOrderLog::awaitChoice(uint64_t Recorded,
                             const std::function<bool(int)> &IsReady) {
  const uint32_t Choice = static_cast<uint32_t>(Recorded) - 1;
  if (Choice > INT_MAX)
    return std::nullopt;
  const std::chrono::seconds Then(Recorded >> 32 & INT_MAX);
  Duration Waited{0};
  // Counting sleeps leaves out most of a time that the process was suspended.
  for (unsigned Tries = 0; !IsReady(static_cast<int>(Choice)); ++Tries) {
    constexpr Duration Nap = std::chrono::microseconds(200);
    const OutsideProgram Scope;
    if (Waited > Allowance / 4 &&
        Clock::now() - Joined > Allowance + 2 * Then) {
      HasRaces = true;
      warn("a message that came in the run that was saved does not come now; "
           "taking them in any order from here on");
      return std::nullopt;
    }
    if (Tries < 1000) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(Nap);
      Waited += Nap;
    }
  }
  return static_cast<int>(Choice);
}

void MessageOrderLog::choose(
    const std::function<bool(int)> &IsReady,
    const std::function<int(std::optional<int>)> &Choose) {
  HostInputs *const Journaled = Readings;
  if (Journaled && !Journaled->isJournaled())
    noteRace("a second thread");
  if (!Journaled || HasRaces) {
    Choose(std::nullopt);
    return;
  }
  HasMatches = true;
  std::optional<uint64_t> Before;
  {
    const OutsideProgram Scope;
    Before = Journaled->recall(Match);
  }
  const int Choice =
      Choose(Before ? awaitChoice(*Before, IsReady) : std::nullopt);
  const OutsideProgram Scope;
  const uint64_t Seconds = (Clock::now() - Joined) / std::chrono::seconds(1);
  if (!Before)
    Journaled->remember(Match, Seconds << 32 | (Choice < 0 ? 0U : Choice + 1U));
}

void MessageOrderLog::noteRace(const char *Function) {
  if (!Readings || HasWarned.exchange(true))
    return;
  HasRaces = true;
  const OutsideProgram Scope;
  warn(std::string("which message comes first is not journaled with ") +
       Function +
       "; if that changes the GPU calls or their inputs, a rerun is refused");
}

} // namespace cuint
