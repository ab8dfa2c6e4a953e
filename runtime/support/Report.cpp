#include "support/Report.h"

#include "support/Clock.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utility>

namespace cuint {
namespace {

char *ReportPath = nullptr;

} // namespace

void startReport() {
  const char *const Path = secure_getenv("INTERRUPTIFY_REPORT");
  std::free(std::exchange(ReportPath, Path ? strdup(Path) : nullptr));

  report("started");
}

const char *rehearsalDirectory() {
  static const char *const Path = secure_getenv("INTERRUPTIFY_REHEARSAL");
  return Path;
}

bool isRehearsal() { return rehearsalDirectory() != nullptr; }

void report(std::string Event) {
  if (!ReportPath)
    return;
  const int SavedErrno = errno;
  std::replace(Event.begin(), Event.end(), '\n', ' ');
  const std::string Line = std::to_string(systemTime(CLOCK_MONOTONIC)) + " " +
                           std::to_string(syscall(SYS_getpid)) + " " + Event +
                           "\n";
  // Opened each time, since the program may close what it does not know.
  if (const int Out =
          open(ReportPath, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
      Out >= 0) {
    [[maybe_unused]] const ssize_t Count = write(Out, Line.data(), Line.size());
    close(Out);
  }
  errno = SavedErrno;
}

} // namespace cuint
