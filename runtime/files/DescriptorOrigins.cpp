#include "files/DescriptorOrigins.h"

#include "files/Disk.h"
#include "host/Signals.h"
#include "support/Algorithms.h"
#include "support/Clock.h"

#include <atomic>
#include <csignal>
#include <fcntl.h>
#include <string_view>
#include <sys/stat.h>
#include <sys/sysmacros.h>

namespace cuint {
namespace {

enum class Origin : uint8_t {
  /// It is inherited, or the runtime's, or CUDA's.
  Elsewhere,
  Output = STDOUT_FILENO,
  Errors = STDERR_FILENO,
  Program,
};

/// By descriptor. An entry may outlast a close. So it only chooses among the
/// streams that have the same inode, or among the files that are open.
std::array<std::atomic<Origin>, 1 << 16> Origins;
/// No entry from here on has been set.
std::atomic<int> OriginCount{0};
pid_t FollowedProcess = 0;

Origin entryOf(int Number) {
  const Origin Entry = static_cast<size_t>(Number) < Origins.size()
                           ? Origins[Number].load()
                           : Origin::Elsewhere;
  return Entry == Origin::Elsewhere &&
                 (Number == STDOUT_FILENO || Number == STDERR_FILENO)
             ? static_cast<Origin>(Number)
             : Entry;
}

bool isStream(Origin Entry) {
  return Entry == Origin::Output || Entry == Origin::Errors;
}

/// The descriptor is new. It is a copy of From, unless that is -1.
void setOrigin(long Number, int From, bool IsByProgram) {
  const Origin Source = entryOf(From);
  const Origin Entry = isStream(Source) ? Source
                       : IsByProgram    ? Origin::Program
                                        : Origin::Elsewhere;
  // A child of vfork() shares this memory.
  if (static_cast<size_t>(Number) >= Origins.size() ||
      Origins[Number] == Entry || getpid() != FollowedProcess)
    return;
  Origins[Number] = Entry;
  raiseTo(OriginCount, static_cast<int>(Number) + 1);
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

void followDescriptors() { FollowedProcess = getpid(); }

long copyDescriptor(int From, const SystemCall &Call) {
  const bool IsByProgram = isInProgram();
  // An image must not come between the call and its record.
  const OutsideProgram Scope;
  const long Number = Call();
  setOrigin(Number, From, IsByProgram);
  return Number;
}

void noteOpenedDescriptor(long Number, const char *Path) {
  if (Number < 0)
    return;
  const int Stream = streamNamed(Path);
  setOrigin(Number, Stream, isInProgram());
  // Unlike a duplicate, it does not share the mark of discarded output.
  if (Stream >= 0 && isNullDevice(Stream))
    fcntl(static_cast<int>(Number), F_SETSIG, fcntl(Stream, F_GETSIG));
}

int originOf(int Number) {
  const Origin Entry = entryOf(Number);
  return isStream(Entry) ? static_cast<int>(Entry) : Number;
}

std::map<int, std::string> programOpenFiles() {
  std::map<int, std::string> Names{{AT_FDCWD, targetOf("/proc/self/cwd")}};
  for (int Number = 0; Number <= STDERR_FILENO || Number < OriginCount;
       ++Number) {
    const bool IsStandard = Number <= STDERR_FILENO;
    const bool IsOwn = Origins[Number] == Origin::Program;
    struct stat Status{};
    if ((!IsStandard && !IsOwn) || fstat(Number, &Status) != 0)
      continue;
    const std::string Name = IsOwn ? targetOf(pathOfDescriptor(Number))
                                   : std::to_string(originOf(Number));
    if (IsStandard || (S_ISREG(Status.st_mode) && Status.st_nlink != 0 &&
                       !startsWithAny(Name, {"/proc/", "/sys/", "/dev/"})))
      Names[Number] = Name;
  }
  return Names;
}

// The device never sends the signal.
void markDiscardedOutput(int Output) {
  if (isNullDevice(Output))
    fcntl(Output, F_SETSIG, SIGURG);
}

bool isOtherNullDevice(int Number) {
  return isNullDevice(Number) && fcntl(Number, F_GETSIG) == 0;
}

} // namespace cuint
