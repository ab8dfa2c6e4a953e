// The program's own functions that run around a snapshot.
#ifndef CUINT_HOST_CALLBACKS_H
#define CUINT_HOST_CALLBACKS_H

#include "cuint/cuint.h"

#include <cstdint>
#include <mutex>

namespace cuint {

/// Any thread may call any member.
class Callback {
public:
  void set(cuint_callback NewFunction, void *NewData) {
    const std::lock_guard<std::recursive_mutex> Held(Lock);
    Function = NewFunction;
    Data = NewData;
  }
  bool isSet() {
    const std::lock_guard<std::recursive_mutex> Held(Lock);
    return Function != nullptr;
  }
  /// Holds off set(), after which the program may free its data.
  void operator()(uint64_t Serial) noexcept {
    const std::lock_guard<std::recursive_mutex> Held(Lock);
    Running = true;
    if (Function)
      Function(Serial, Data);
    Running = false;
  }
  /// Whether the calling thread is in one.
  static bool isRunning() { return Running; }

private:
  static inline thread_local bool Running = false;
  std::recursive_mutex Lock;
  cuint_callback Function = nullptr;
  void *Data = nullptr;
};

} // namespace cuint

#endif // CUINT_HOST_CALLBACKS_H
