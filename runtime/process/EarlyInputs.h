// An interpreter reads its script, other modules and perhaps data before it
// loads the library that has the runtime, and so before anything watches.
#ifndef CUINT_PROCESS_EARLYINPUTS_H
#define CUINT_PROCESS_EARLYINPUTS_H

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace cuint {

struct EarlyInputs {
  std::vector<std::string> Files;
  std::vector<std::string> Variables;
};

/// Lists what the command line names, and what is named in turn by the scripts
/// among that. A word names a file if it is its path or, in Python's way, its
/// module's name.
EarlyInputs findEarlyInputs();

/// Returns a file near the working directory that has changed after that Date,
/// has been read since this process started, and is not Known; or "".
std::string findFreshlyRead(uint64_t Date, const std::set<std::string> &Known);

} // namespace cuint

#endif // CUINT_PROCESS_EARLYINPUTS_H
