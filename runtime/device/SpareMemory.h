// Device memory that the program is not using, borrowed for a while. It lies in
// a part of the arena that allocations do not reach, so that no search for
// addresses takes a number for a pointer to it.
#ifndef CUINT_DEVICE_SPAREMEMORY_H
#define CUINT_DEVICE_SPAREMEMORY_H

#include "device/Arena.h"

#include <atomic>
#include <mutex>

namespace cuint {

/// Any thread may call any member.
class SpareMemory {
public:
  /// Borrowed memory, which is given back with the last copy of the lease.
  using ScratchLease = std::shared_ptr<const Range>;

  /// The device's context must be current.
  SpareMemory(const Arena &Home, uint64_t Limit);

  /// Returns the free memory, less a reserve for what CUDA allocates by itself.
  /// The device's context must be current, also for available() and borrow().
  uint64_t unreserved() const;
  /// Returns as much of the unreserved memory as the limit allows.
  uint64_t available() const;
  /// Leases at least Size bytes, or returns null.
  ScratchLease borrow(uint64_t Size);

  uint64_t borrowed() const { return Borrowed; }
  /// Runs Action while no lease can begin or end, and returns borrowed().
  uint64_t borrowedDuring(const std::function<void()> &Action);

private:
  void endLease(const Range &Bytes);

  CUcontext Context = currentContext();
  uint64_t MostBorrowed;
  CUmemAllocationProp Properties;
  std::mutex Lock;
  RangeAllocator Addresses;
  std::atomic<uint64_t> Borrowed{0};
};

} // namespace cuint

#endif // CUINT_DEVICE_SPAREMEMORY_H
