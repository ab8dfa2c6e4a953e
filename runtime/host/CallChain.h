// The calls that have led to a function, kept so that they can be recognised in
// a few loads.
#ifndef CUINT_HOST_CALLCHAIN_H
#define CUINT_HOST_CALLCHAIN_H

#include <cstdint>
#include <vector>

namespace cuint {

class CallChain {
public:
  /// Records the callers of the running function whose frame is Frame. Its own
  /// call is left out, since a compiler may make several copies of one.
  void take(const void *Frame);
  /// Whether the thread that called take() has the same callers now.
  bool isCurrent() const;

private:
  struct Link {
    const volatile uint64_t *Slot;
    uint64_t ReturnAddress;
  };
  std::vector<Link> Links;
};

} // namespace cuint

#endif // CUINT_HOST_CALLCHAIN_H
