// Finds output that a jump or an image needs, and that someone else has
// destroyed. A child process counts as someone else. All throw Failure.
#ifndef CUINT_FILES_LOSTOUTPUT_H
#define CUINT_FILES_LOSTOUTPUT_H

#include "files/FileHistory.h"

#include <set>

namespace cuint {

/// Returns a file that the job had been writing as that Epoch began, and that
/// has since been removed or shortened; or "".
std::string findLostOutput(const LogContents &Earlier, const std::string &Base,
                           uint64_t Epoch);

struct UnfinishedFile {
  std::string Path;
  uint64_t Id;
  uint64_t Size;
};

/// Lists those that History has at the paths which the ranks have used Later.
std::vector<UnfinishedFile> unfinishedFiles(const LogContents &History,
                                            const LogContents &Later);
/// Remembers if one of the Files has been lost in the ranks' Epoch, which
/// History has by now. They may have begun a new file at the same path.
void noteLossAmongRanks(LogContents &History,
                        const std::vector<UnfinishedFile> &Files,
                        uint64_t Epoch);

/// Remembers what a jump must make up for, after a rollback to the start has
/// Changed those paths. A child of the set-up may make such a file anew.
void noteUndoneOutput(FileHistory &History,
                      const std::set<std::string> &Changed);
/// Returns a file that lacks such output, after a jump to that Epoch has
/// Left those paths as they were; or "".
std::string findUndoneOutput(FileHistory &History, uint64_t Epoch,
                             const std::set<std::string> &Left);

} // namespace cuint

#endif // CUINT_FILES_LOSTOUTPUT_H
