// Warns of a launch whose blocks run for so long that a stop would not be over
// within a scheduler's grace, while there is still time to rebuild.
#ifndef CUINT_LAUNCH_SLOWBLOCKS_H
#define CUINT_LAUNCH_SLOWBLOCKS_H

#include "launch/Kernel.h"
#include "support/Clock.h"

namespace cuint {

class SlowBlocks {
public:
  void beginLaunch(const Kernel &Code);
  void beginRound(uint64_t Done);
  void noteFlag() { Raised = Clock::now(); }
  /// Warns if the blocks are slow. Call it now and then while the round runs.
  /// Count gives the blocks that have started, and is rarely asked.
  void look(const std::function<uint64_t()> &Count);

private:
  std::string advice() const;

  std::string Name;
  std::string Reason;
  bool HasSafepoints = false;
  bool IsWatched = false;
  Clock::time_point NextLook;
  std::optional<Clock::time_point> Raised;
  uint64_t DoneBefore = 0;
  /// The blocks that had started at the last look.
  std::optional<uint64_t> Started;
  /// Unless more blocks than this start by the next look, one that was running
  /// is running still.
  uint64_t Expected = 0;
  bool HasExplained = false;
};

} // namespace cuint

#endif // CUINT_LAUNCH_SLOWBLOCKS_H
