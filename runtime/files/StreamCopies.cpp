#include "files/StreamCopies.h"

#include "support/Clock.h"

#include <atomic>
#include <csignal>
#include <fcntl.h>
#include <string_view>
#include <sys/stat.h>
#include <sys/sysmacros.h>

namespace cuint {
namespace {

/// By descriptor: the stream that it was copied from, or 0. That may outlast a
/// close, so it only chooses among the streams that have the same inode.
std::array<std::atomic<uint8_t>, 1 << 16> CopiedStreams;
pid_t FollowedProcess = 0;

void setOrigin(long Number, int Origin) {
  const uint8_t Stream =
      Origin == STDOUT_FILENO || Origin == STDERR_FILENO ? Origin : 0;
  // A child of vfork() shares this memory.
  if (static_cast<size_t>(Number) < CopiedStreams.size() &&
      CopiedStreams[Number] != Stream && getpid() == FollowedProcess)
    CopiedStreams[Number] = Stream;
}

/// Returns 1 or 2 for a name of that descriptor, and otherwise -1.
int streamNamed(std::string_view Path) {
  if (Path == "/dev/stdout" || Path == "/dev/fd/1" || Path == "/proc/self/fd/1")
    return STDOUT_FILENO;
  if (Path == "/dev/stderr" || Path == "/dev/fd/2" || Path == "/proc/self/fd/2")
    return STDERR_FILENO;
  return -1;
}

bool isNullDevice(int Number) {
  struct stat Status{};
  return fstat(Number, &Status) == 0 && S_ISCHR(Status.st_mode) &&
         Status.st_rdev == makedev(1, 3);
}

} // namespace

void followStreamCopies() { FollowedProcess = getpid(); }

long copyDescriptor(int From, const SystemCall &Call) {
  // An image must not come between the call and its record.
  const OutsideProgram Scope;
  const long Number = Call();
  setOrigin(Number, originOf(From));
  return Number;
}

void noteOpenedStream(long Number, const char *Path) {
  if (Number < 0)
    return;
  const int Stream = streamNamed(Path);
  setOrigin(Number, originOf(Stream));
  // Unlike a duplicate, it does not share the mark of discarded output.
  if (Stream >= 0 && isNullDevice(Stream))
    fcntl(static_cast<int>(Number), F_SETSIG, fcntl(Stream, F_GETSIG));
}

int originOf(int Number) {
  const int Stream = static_cast<size_t>(Number) < CopiedStreams.size()
                         ? CopiedStreams[Number].load()
                         : 0;
  return Stream != 0 ? Stream : Number;
}

// The device never sends the signal.
void markDiscardedOutput() {
  if (isNullDevice(STDOUT_FILENO))
    fcntl(STDOUT_FILENO, F_SETSIG, SIGURG);
}

bool isOtherNullDevice(int Number) {
  return isNullDevice(Number) && fcntl(Number, F_GETSIG) == 0;
}

} // namespace cuint
