// The jobs in one CUINT_DIR. Each command line has a directory: the first has
// CUINT_DIR itself, and later ones have job-1, job-2 and so on within it.
#ifndef CUINT_STORE_JOBDIRECTORIES_H
#define CUINT_STORE_JOBDIRECTORIES_H

#include <string>
#include <vector>

namespace cuint {

/// The file that says whose a directory is. It has a line for each command,
/// since the ranks of a job may have several: a digest, a space, and the
/// command for the user to read.
inline constexpr const char *CommandsName = "cuint.command";

std::string jobDirectory(const std::string &Root, unsigned Number);

/// Returns Root, and then the other jobs' directories in order. Throws Failure.
std::vector<std::string> jobDirectoriesIn(const std::string &Root);

/// Returns the line for a command whose Words each end with a zero.
std::string commandLineOf(const std::string &Words);

/// Returns the first command of the job in Directory, for the user to read; or
/// "".
std::string commandIn(const std::string &Directory);

} // namespace cuint

#endif // CUINT_STORE_JOBDIRECTORIES_H
