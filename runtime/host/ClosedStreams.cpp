#include "host/ClosedStreams.h"

#include <fcntl.h>
#include <unistd.h>

namespace cuint {

ClosedStreamGuard::ClosedStreamGuard() {
  int Number = -1;
  while ((Number = open("/", O_PATH | O_CLOEXEC)) >= 0 &&
         Number <= STDERR_FILENO)
    Placeholders.push_back(Number);
  if (Number >= 0)
    close(Number);
}

ClosedStreamGuard::~ClosedStreamGuard() {
  // A thread that is not held may have put a file of its own in that place.
  for (const int Number : Placeholders)
    if (const int Flags = fcntl(Number, F_GETFL);
        Flags >= 0 && (Flags & O_PATH) != 0)
      close(Number);
}

} // namespace cuint
