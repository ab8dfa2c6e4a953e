// What a save and a resume must both find out, in the same way, to compare
// their inputs.
#ifndef CUINT_PROCESS_INPUTDIGESTS_H
#define CUINT_PROCESS_INPUTDIGESTS_H

#include "store/ProcessState.h"

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <sys/stat.h>
#include <vector>

namespace cuint {

Digest digestOfArguments();
/// Returns the process's variables as "NAME=VALUE".
std::vector<std::string> currentEnvironment();
std::map<std::string, std::string>
variablesIn(const std::vector<std::string> &Environment);
/// Returns a zero digest if the variable is not set.
Digest digestOfVariable(const std::map<std::string, std::string> &Variables,
                        const std::string &Name);
/// Returns the paths of the executable and the libraries, without links.
std::vector<std::string> loadedFiles();
std::string withoutLinks(const std::string &Path);

/// Whether the file has the size and the time that the job found.
bool isAsRead(const InputFile &File, const struct stat &Status);
/// Returns a zero digest if the file cannot be read.
Digest digestOfFile(const std::string &Path);
/// The same for a descriptor, whose offset stays as it is.
Digest digestOfFile(int Number);
/// Visits the entries of a directory but the hidden ones, and says whether each
/// is this process's standard output or error.
void forEachListed(
    const std::string &Path,
    const std::function<void(const std::filesystem::directory_entry &, bool)>
        &Visit);
/// Covers the names of those entries, and of the streams only if WithStreams.
Digest digestOfListing(const std::string &Path, bool WithStreams);

/// Moves all whole blocks, or with IsEnd all bytes, from Bytes into a digest.
void absorb(Digest &SoFar, std::string &Bytes, bool IsEnd);

} // namespace cuint

#endif // CUINT_PROCESS_INPUTDIGESTS_H
