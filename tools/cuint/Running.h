// Finds the processes of the job in a directory, and asks them things.
#ifndef CUINT_TOOL_RUNNING_H
#define CUINT_TOOL_RUNNING_H

#include "store/ControlChannel.h"

namespace cuint::tool {

struct JobProcess {
  std::string Directory;
  std::optional<uint64_t> Rank;
  /// Of its lock file; none if it has no such file.
  std::optional<unsigned> Owner;
  /// The ID of the process that had that lock when it was found.
  std::optional<int> Holder;
  /// None if it is dead, or has not answered in time.
  std::optional<ControlMessage> Status{};
};

/// The process that holds that directory now. Some number if the file system
/// cannot tell.
std::optional<int> holderOf(const JobProcess &Which);
/// When it was surveyed.
inline bool wasAlive(const JobProcess &Which) {
  return Which.Status || Which.Holder;
}

/// The ranks that have a directory, if any is alive. Otherwise one
/// process, which may be gone. Throws Problem for a job of another user's.
std::vector<JobProcess> scanProcesses(const std::string &Directory);

/// Asks all at once. There is no answer from one that is dead, or has taken
/// longer than Seconds. Throws Cancelled on a signal, having withdrawn the
/// requests. A run other than the one that told its Status takes none.
std::vector<std::optional<ControlMessage>>
ask(const std::vector<JobProcess> &Whom, const std::string &Verb,
    std::optional<double> Seconds);

} // namespace cuint::tool

#endif // CUINT_TOOL_RUNNING_H
