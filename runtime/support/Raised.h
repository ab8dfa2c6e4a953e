// Sets a flag for the length of a scope.
#ifndef CUINT_SUPPORT_RAISED_H
#define CUINT_SUPPORT_RAISED_H

#include <atomic>

namespace cuint {

class Raised {
public:
  explicit Raised(std::atomic<bool> &Which) : Flag(Which) { Flag = true; }
  Raised(const Raised &) = delete;
  Raised &operator=(const Raised &) = delete;
  ~Raised() { Flag = false; }

private:
  std::atomic<bool> &Flag;
};

} // namespace cuint

#endif // CUINT_SUPPORT_RAISED_H
