// Carries a thread's pointers to variables, and to managed and pinned memory,
// from one run's addresses to another's. A pointer may lie before or beyond
// what it was made from, even within something else, so all that is near it
// must have moved as one.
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
