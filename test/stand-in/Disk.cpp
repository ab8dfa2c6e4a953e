// A disk that is as slow as a test wants it. A process that is killed loses
// nothing that it has written, so all that a sync shows here is its time.
#include "Machine.h"

#include <ctime>
#include <sys/syscall.h>
#include <unistd.h>

extern "C" int fsync(int) {
  const auto Delay =
      static_cast<long>(cuint_stand_in::setting("STAND_IN_SYNC_DELAY", 0));
  // The runtime wraps the library's sleeps.
  timespec Left{Delay / 1000, Delay % 1000 * 1000000};
  while (Delay != 0 && syscall(SYS_nanosleep, &Left, &Left) != 0) {
  }
  return 0;
}
