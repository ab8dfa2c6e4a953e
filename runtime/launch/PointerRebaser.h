// Carries a thread's pointers to variables, and to managed and pinned memory,
// from one run's addresses to another's. A pointer may lie before or beyond
// what it was made from, even within something else, so all that is near it
// must have moved as one.
//
// Pointers to local variables and shared memory are saved as offsets, also if
// they have strayed a little outside their array, as when counting from 1.
// Those to module variables and to managed or pinned memory are moved with what
// they point at. If things within 64 MiB of such a pointer have not all moved
// alike, the launch starts over, or a fast-forward is refused; setarch -R
// prevents that.
//
// No other address can be corrected, such as a pointer to host memory in a
// struct that a thread has loaded, an address kept as an integer, or a pointer
// that has strayed over 4 KiB from its variable or managed array into other
// memory. So the runtime searches suspended blocks before each save. If it
// finds one, they go on for ever longer, up to 1 s at a time, until they drop
// it or end; at most one new block starts each time, and a warning says so.
// Keep an index in its place; setarch -R does not help here. A number that only
// looks like such an address has the same effect.
#ifndef CUINT_LAUNCH_POINTERREBASER_H
#define CUINT_LAUNCH_POINTERREBASER_H

#include "device/Device.h"
#include "store/Checkpoint.h"
#include "support/Log.h"

namespace cuint {

class MovedMemory : public Failure {
public:
  using Failure::Failure;
};

class PointerRebaser {
public:
  /// Takes all variables and regions of this run as landmarks.
  explicit PointerRebaser(const Device &Gpu);
  /// Takes a saved run's landmarks, whose pointers translate() is to bring into
  /// Now. Throws MovedMemory if that cannot be done.
  PointerRebaser(const std::vector<Landmark> &Saved, const PointerRebaser &Now);

  /// Whether Pointer is in a landmark, or within a page of one.
  bool isAtOne(uint64_t Pointer) const;
  void note(uint64_t Pointer);
  /// Returns the landmarks near the pointers that were noted.
  std::vector<Landmark> noted() const;
  uint64_t translate(uint64_t Pointer) const;

private:
  /// Neighbouring landmarks of one kind.
  struct Cluster {
    std::vector<Landmark> Members;
    uint64_t End = 0;
    uint64_t Shift = 0;
    bool IsNoted = false;
  };

  void group(std::vector<Landmark> All);
  /// Returns the index of the nearest cluster, if one is within Reach.
  std::optional<size_t> clusterOf(uint64_t Pointer, uint64_t Reach) const;

  std::vector<Cluster> Clusters;
};

} // namespace cuint

#endif // CUINT_LAUNCH_POINTERREBASER_H
