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
  /// The memory goes back with the last copy of this.
  using ScratchLease = std::shared_ptr<const Range>;

  /// The device's context must be current.
  SpareMemory(const Arena &Home, uint64_t Limit);

  /// What is free, less a reserve for what CUDA allocates by itself. The
  /// device's context must be current for these three.
  uint64_t unreserved() const;
  /// As much of that as the limit allows.
  uint64_t available() const;
  /// At least Size bytes, or else null.
  ScratchLease borrow(uint64_t Size);

  uint64_t borrowed() const { return Borrowed; }
  /// Gives the same, as it was all the while that Action ran.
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
