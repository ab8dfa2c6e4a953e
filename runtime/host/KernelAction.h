// A signal's action as the kernel has it, past the C library and its hooks.
#ifndef CUINT_HOST_KERNELACTION_H
#define CUINT_HOST_KERNELACTION_H

#include <csignal>
#include <cstdint>
#include <sys/syscall.h>
#include <unistd.h>

namespace cuint {

struct KernelAction {
  void (*Handler)(int, siginfo_t *, void *);
  unsigned long Flags;
  void (*Restorer)();
  uint64_t Mask;
};

constexpr unsigned long HasRestorer = 0x04000000;

/// Either may be null. Returns false, and sets errno, on failure.
inline bool exchangeKernelAction(int Signal, const KernelAction *New,
                                 KernelAction *Old) {
  return syscall(SYS_rt_sigaction, Signal, New, Old, sizeof(uint64_t)) == 0;
}

inline uint64_t bitOf(int Signal) { return uint64_t{1} << (Signal - 1); }

} // namespace cuint

#endif // CUINT_HOST_KERNELACTION_H
