#include "mpi/Traffic.h"

#include <climits>

namespace cuint {

void Traffic::choose(const std::function<int(std::optional<int>)> &Choose) {
  Senses *const Journaled = Readings;
  if (Journaled && !Journaled->isJournaled())
    noteRace("a second thread");
  // After a race, the message that was taken then might never come.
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
  const int Choice = Choose(Before && *Before - 1 < INT_MAX
                                ? std::optional(static_cast<int>(*Before - 1))
                                : std::nullopt);
  const OutsideProgram Scope;
  if (!Before)
    Journaled->remember(Match, Choice < 0 ? 0 : Choice + uint64_t{1});
}

void Traffic::noteRace(const char *Function) {
  if (!Readings || HasRaces.exchange(true))
    return;
  const OutsideProgram Scope;
  warn(std::string("the order in which messages are taken is not journaled "
                   "with ") +
       Function +
       "; if it changes the GPU calls or their inputs, a rerun is refused");
}

} // namespace cuint
