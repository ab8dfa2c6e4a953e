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
    /// How many streams have blocking work outstanding.
    unsigned Streams = 0;
    bool HasKernel = false;
    /// A blocking kernel is in another stream than the one asked about.
    bool HasKernelElsewhere = false;
  };

  /// Notes blocking work that was just queued on Stream. Source tells its kind.
  void add(CUstream Stream, const void *Source, bool IsKernel);
  /// Counts the outstanding work, without waiting for it.
  Census count(CUstream Here) const;

  /// Waits up to 2 s for all blocking work, and returns whether it is over. A
  /// source that has once outlasted the wait is not waited for again.
  bool settle();
  /// Whether any blocking work is outstanding. Does not wait for it.
  bool anyOutstanding();
  /// Notes that Stream is destroyed, so that a new one can have its handle.
  void forget(CUstream Stream);

private:
  struct Outstanding {
    Owned<CUevent> Finished{nullptr, nullptr};
    std::set<const void *> Sources;
    bool HasKernel = false;
  };

  /// The work of each stream. That of a destroyed stream is keyed by its event.
  std::map<const void *, Outstanding> ByStream;
  std::set<const void *> KnownToWait;
};

} // namespace cuint

#endif // CUINT_DEVICE_BLOCKINGWORK_H
