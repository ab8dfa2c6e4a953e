// Queued work that may be waiting for something the program has yet to do: a
// kernel that was left alone, a host callback, a graph. Draining the GPU while
// it is outstanding could hang the program.
#ifndef CUINT_DEVICE_BLOCKINGWORK_H
#define CUINT_DEVICE_BLOCKINGWORK_H

#include "cuda/Driver.h"

#include <map>
#include <set>

namespace cuint {

class BlockingWork {
public:
  struct Census {
    /// How many have such work.
    unsigned Streams = 0;
    bool HasKernel = false;
    /// In a stream other than the one that was asked about.
    bool HasKernelElsewhere = false;
  };

  /// Such work has just been queued on Stream. Source tells its kind.
  void add(CUstream Stream, const void *Source, bool IsKernel);
  /// Does not wait.
  Census count(CUstream Here) const;

  /// Whether all of it is over, after a bounded wait. A source that has once
  /// outlasted the wait is not waited for again.
  bool settle();
  /// Does not wait.
  bool anyOutstanding();
  /// The handle may come back for another stream, whose work would hide this
  /// one's.
  void forget(CUstream Stream);

private:
  struct Outstanding {
    Owned<CUevent> Finished{nullptr, nullptr};
    std::set<const void *> Sources;
    bool HasKernel = false;
  };

  /// A stream that has been destroyed is under another key.
  std::map<const void *, Outstanding> ByStream;
  std::set<const void *> KnownToWait;
};

} // namespace cuint

#endif // CUINT_DEVICE_BLOCKINGWORK_H
