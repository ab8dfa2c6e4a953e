#include "launch/SlowBlocks.h"

#include "host/StopRequest.h"
#include "support/Log.h"

#include <utility>

namespace cuint {
namespace {

constexpr Duration FirstLook = std::chrono::milliseconds(500);
/// Schedulers allow 10 to 30 s, and the save needs its part of that.
constexpr Duration TooLong = std::chrono::seconds(5);
constexpr Duration Noticeable = std::chrono::seconds(2);

} // namespace

void SlowBlocks::beginLaunch(const Kernel &Code) {
  Name = Code.Name;
  Reason = Code.NoSafepoint;
  HasSafepoints = Code.Frames.has_value();
}

void SlowBlocks::beginRound(uint64_t Done) {
  DoneBefore = Done;
  IsWatched = !HasSafepoints;
  NextLook = Clock::now() + FirstLook;
  Raised.reset();
  Started.reset();
  HasExplained = false;
}

std::string SlowBlocks::advice() const {
  if (HasSafepoints)
    return "they are slow to reach a safepoint";
  // The rewriter names the flag wherever it would make a difference.
  const bool CanHelp =
      Reason.empty() || Reason.find("--safepoints") != std::string::npos;
  return "it has no safepoint" + (Reason.empty() ? "" : " (" + Reason + ")") +
         (CanHelp ? "; 'cuda-interruptify --safepoints=all' puts one wherever "
                    "that is safe"
                  : ", which even --safepoints=all would not change");
}

void SlowBlocks::look(const std::function<uint64_t()> &Count) {
  const Clock::time_point Now = Clock::now();
  const Duration Draining = Raised ? Now - *Raised : Duration::zero();
  if (Draining > Noticeable && pendingStop() &&
      !std::exchange(HasExplained, true))
    info("stopping; the blocks of " + inQuotes(Name) +
         " that are running must end first: " + advice());
  bool IsSlow = Draining > TooLong && !HasExplained;
  if (IsWatched && !Raised && Now >= NextLook) {
    const uint64_t Total = Count();
    IsSlow = Started && Total - *Started <= Expected;
    // With short blocks, several times as many start in the longer time to
    // come.
    Expected = Started ? 0 : (Total - DoneBefore) / 2;
    Started = Total;
    NextLook = Now + TooLong;
  }
  if (!IsSlow)
    return;
  IsWatched = false;
  HasExplained |= Raised.has_value();
  warn("blocks of " + inQuotes(Name) + " run for over " +
       describeTime(TooLong) +
       ", and a stop must wait for them, perhaps past the scheduler's grace: " +
       advice());
}

} // namespace cuint
