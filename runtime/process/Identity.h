// A restored process and its threads have new IDs, but its memory has the old
// ones: locks name their owners by them, and the CUDA driver would take a new
// process ID for a fork. So the program goes on seeing the old IDs, and the
// calls that give one to the kernel translate it. No thread gets the old ID of
// another.
#ifndef CUINT_PROCESS_IDENTITY_H
#define CUINT_PROCESS_IDENTITY_H

#include <cstdint>
#include <string>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

namespace cuint {

constexpr size_t MostThreads = 4096;

inline pid_t trueProcessId() { return static_cast<pid_t>(syscall(SYS_getpid)); }
inline pid_t trueThreadId() { return static_cast<pid_t>(syscall(SYS_gettid)); }

/// Redirects those calls in all loaded objects, before an image is taken. They
/// change nothing until it is restored. Throws Failure.
void redirectIdentityCalls();

/// Returns what a path in /proc that has the old ID stands for, or "" for any
/// other path.
std::string pathInOwnProcess(const char *Path);

/// Is called first in a restored process. Then each thread calls the next, with
/// the place where glibc has its ID.
void noteNewProcess();
void noteNewThread(const pid_t *ShownId);

} // namespace cuint

#endif // CUINT_PROCESS_IDENTITY_H
