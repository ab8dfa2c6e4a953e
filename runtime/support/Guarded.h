// A value that several threads read and replace whole.
#ifndef CUINT_SUPPORT_GUARDED_H
#define CUINT_SUPPORT_GUARDED_H

#include <mutex>

namespace cuint {

template <typename T> class Guarded {
public:
  T get() const {
    const std::lock_guard<std::mutex> Held(Lock);
    return Value;
  }
  void set(T Next) {
    const std::lock_guard<std::mutex> Held(Lock);
    Value = std::move(Next);
  }

private:
  mutable std::mutex Lock;
  T Value{};
};

} // namespace cuint

#endif // CUINT_SUPPORT_GUARDED_H
