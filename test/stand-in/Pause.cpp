#include "Pause.h"

#include "Machine.h"
#include "include/cuint/frame.cuh"
#include "include/cuint/kernel.cuh"

#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <thread>
#include <unistd.h>

namespace cuint_stand_in {
namespace {

struct PauseSettings {
  const char *Sign = secure_getenv("STAND_IN_PAUSE");
  const char *Kernel = secure_getenv("STAND_IN_PAUSE_KERNEL");
  const char *Report = secure_getenv("INTERRUPTIFY_REPORT");
  uint64_t Blocks = setting("STAND_IN_PAUSE_BLOCKS", UINT64_MAX);
  uint64_t Turns = setting("STAND_IN_PAUSE_TURNS", UINT64_MAX);
};

const PauseSettings &chosen() {
  static const PauseSettings Only;
  return Only;
}

bool isChosen(const char *Kernel) {
  const char *const Prefix = chosen().Kernel;
  return !Prefix || std::strncmp(Kernel, Prefix, std::strlen(Prefix)) == 0;
}

/// Reads as a kernel does. The runtime changes and reads the gate's memory
/// while the kernel runs, which on a GPU is no race.
template <typename T>
__attribute__((no_sanitize("thread"))) T readAsKernel(const volatile T *Place) {
  return *Place;
}

void reportPause(const char *Kernel) {
  if (!chosen().Report)
    return;
  if (const int Out = open(chosen().Report, O_WRONLY | O_APPEND | O_CLOEXEC);
      Out >= 0) {
    const std::string Line = std::to_string(deviceTime()) + " " +
                             std::to_string(getpid()) + " stand-in-paused " +
                             Kernel + "\n";
    [[maybe_unused]] const ssize_t Count = write(Out, Line.data(), Line.size());
    close(Out);
  }
}

} // namespace

Pause::Pause(const char *Kernel, const volatile int *StopFlag,
             const void *DoneMask)
    : Name(Kernel), Flag(StopFlag),
      Mask(static_cast<const signed char *>(DoneMask)),
      IsAhead(DoneMask && chosen().Sign && isChosen(Kernel)) {}

void Pause::beforeBlock(uint64_t Number) {
  if (IsAhead && readAsKernel(Mask + Number) != cuint::BlockDone &&
      BlocksRun++ == chosen().Blocks)
    wait();
}

void Pause::beforeTurn(uint64_t Turn) {
  if (!IsAhead || Turn != chosen().Turns)
    return;
  wait();
  // On a busy machine, the blocks could end before they are asked to suspend
  // themselves. A launch without frames is never asked.
  const auto *const Flags =
      reinterpret_cast<const volatile cuint::Control *>(Flag);
  for (int Naps = 0; Naps < 100 && readAsKernel(Flag) != 0 &&
                     readAsKernel(&Flags->SuspendFlag) == 0;
       ++Naps)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void Pause::wait() {
  IsAhead = false;
  const auto IsHeld = [&] {
    return readAsKernel(Flag) == 0 && access(chosen().Sign, F_OK) == 0;
  };
  if (IsHeld())
    reportPause(Name);
  while (IsHeld())
    std::this_thread::sleep_for(std::chrono::microseconds(200));
}

} // namespace cuint_stand_in
