// Tells where a thread can be held while the runtime goes on using the C
// library and the CUDA driver.
#ifndef CUINT_PROCESS_SAFEPLACE_H
#define CUINT_PROCESS_SAFEPLACE_H

#include <cstdint>
#include <ucontext.h>

namespace cuint {

enum class Whereabouts : uint8_t {
  /// The thread has none of their locks, nor of the runtime's.
  Safe,
  Unsafe,
  /// The driver has started the thread, and needs it.
  DriverThread,
};

/// Finds the code that the next two ask about. No thread may be in them.
void findSensitiveCode();

/// Judges the place at which a signal has interrupted the calling thread.
Whereabouts whereaboutsAt(const ucontext_t &Context);

/// Whether the signal has interrupted the vDSO, whose code may be another after
/// a restore.
bool isInVdso(const ucontext_t &Context);

/// Whether the CUDA driver is among the callers. It is slow.
bool isCalledByDriver();

} // namespace cuint

#endif // CUINT_PROCESS_SAFEPLACE_H
