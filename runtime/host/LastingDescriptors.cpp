#include "host/LastingDescriptors.h"

#include <array>
#include <atomic>
#include <fcntl.h>
#include <unistd.h>
#include <utility>

namespace cuint {

static std::array<std::atomic<bool>, LastingLimit> Lasting{};

int makeLasting(int Number) {
  // Programs choose low numbers for dup2(), and may be limited to 1024.
  if (const int Moved = Number < 0 ? -1 : fcntl(Number, F_DUPFD_CLOEXEC, 512);
      Moved >= 0)
    close(std::exchange(Number, Moved));
  setLasting(Number, true);
  return Number;
}

void setLasting(int Number, bool IsLasting) {
  if (Number >= 0 && Number < LastingLimit)
    Lasting[Number] = IsLasting;
}

void closeLasting(int Number) {
  setLasting(Number, false);
  close(Number);
}

bool isLasting(int Number) {
  return Number >= 0 && Number < LastingLimit && Lasting[Number];
}

} // namespace cuint
