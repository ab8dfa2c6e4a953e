// An interpreter reads its script, other modules and perhaps data before it
// loads the library that has the runtime, and so before anything watches.
#ifndef CUINT_PROCESS_EARLYINPUTS_H
#define CUINT_PROCESS_EARLYINPUTS_H

#include <string>
#include <vector>

namespace cuint {

/// Lists the files that the command line names, and those that are named in
/// turn by the scripts among them. A word names a file if it is its path or,
/// in Python's way, its module's name.
std::vector<std::string> filesNamedByCommand();

} // namespace cuint

#endif // CUINT_PROCESS_EARLYINPUTS_H
