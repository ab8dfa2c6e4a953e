// Stream-ordered allocations, which come from the arena too. A freed one waits
// for its stream's next request of that size, so neither call waits for the
// GPU. What is reused or given back depends on the calls alone, as addresses
// must.
#ifndef CUINT_DEVICE_STREAMPOOL_H
#define CUINT_DEVICE_STREAMPOOL_H

#include "cuda/Driver.h"
#include "support/Algorithms.h"

#include <map>
#include <vector>

namespace cuint {

class StreamPool {
public:
  struct Freed {
    uint64_t Address;
    uint64_t Size;
    /// The stream that freed the allocation; null once that is destroyed.
    CUstream Stream;
    /// Follows the last work that may use the allocation.
    Owned<CUevent> Idle;
  };

  void add(uint64_t Address, uint64_t Size) { InUse[Address] = Size; }
  /// Frees Address in stream order. False unless the pool has it in use.
  bool free(uint64_t Address, CUstream Stream);
  /// Forgets an allocation that is being freed by cudaFree.
  void remove(uint64_t Address) { InUse.erase(Address); }
  /// Returns the size asked for at Address; 0 unless the pool has it in use.
  uint64_t sizeOf(uint64_t Address) const { return valueOr(InUse, Address); }
  bool hasFreed() const { return !Waiting.empty(); }
  bool isFreed(uint64_t Address) const;
  /// Returns an allocation of that size that Stream has freed, or 0.
  uint64_t reuse(uint64_t Size, CUstream Stream);
  void forget(CUstream Stream);

  /// Whether the freed allocations should go back to the arena before it is
  /// asked for more.
  bool holdsTooMuch() const;
  std::vector<Freed> takeFreed();

private:
  std::map<uint64_t, uint64_t> InUse;
  std::vector<Freed> Waiting;
};

} // namespace cuint

#endif // CUINT_DEVICE_STREAMPOOL_H
