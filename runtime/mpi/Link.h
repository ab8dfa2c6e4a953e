// The runtime's own line to the other ranks.
//
// It is built without mpi.h, so that one build serves whichever MPI a program
// is linked to. It knows three binary interfaces: that of the MPI standard,
// Open MPI's, and the one that MPICH shares with its derivatives. Each one's
// handles fit a word.
#ifndef CUINT_MPI_LINK_H
#define CUINT_MPI_LINK_H

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace cuint {

struct MpiInterface {
  uintptr_t World;
  uintptr_t Self;
  uintptr_t Int64;
  uintptr_t Max;
  uintptr_t IgnoredStatus;
  int AnySource;
  /// Which int of a status is its source.
  unsigned SourceField;
  unsigned RequestSize;
  int ThreadMultiple;
};

/// Returns the loaded MPI's interface, or null if the runtime knows none.
const MpiInterface *mpiInterface();

/// Has a CUDA-aware MPI copy device memory between the ranks of a node. By
/// default it would map that memory through cuIpcGetMemHandle, which fails for
/// the arena's. Call it before MPI_Init.
void turnOffIpcInMpi();

/// Returns the launcher's word on the rank, before MPI_Init; none without MPI.
std::optional<uint64_t> launchersRank();

/// Returns this process's rank in a communicator, and the size of that.
std::pair<int, int> placeIn(uintptr_t Communicator);

/// A communicator for one thread at a time. MPI ends the job on any error.
class MpiLink {
public:
  /// Tells whether to wait on for the others.
  using Persists = std::function<bool()>;

  /// MPI must be initialised, and have a known interface.
  MpiLink();
  unsigned rank() const { return Rank; }
  unsigned size() const { return Size; }

  /// Duplicates the world's communicator, as all other ranks must.
  void connect();
  /// Sets each value to its greatest on any rank. False if it has given up; the
  /// link is then of no use.
  bool agree(std::vector<int64_t> &Values, const Persists &KeepWaiting);
  /// Has MPI_Finalize call Leave first, whoever calls that.
  void beforeFinalize(std::function<void()> Leave);
  void disconnect();
  /// Makes other threads' calls block, since the process is exiting and MPI may
  /// be torn down. Any thread may call this.
  void silence() {
    InUse.lock();
    Silencer = std::this_thread::get_id();
  }
  /// Undoes silence(), if this thread has called it.
  void endSilence() {
    if (Silencer.load() != std::this_thread::get_id())
      return;
    Silencer = std::thread::id();
    InUse.unlock();
  }

private:
  template <typename... Words> int call(uintptr_t Function, Words... Values);
  bool complete(uintptr_t Request, const Persists &KeepWaiting);

  const MpiInterface &Mpi;
  std::recursive_mutex InUse;
  std::atomic<std::thread::id> Silencer{};
  int Rank = 0;
  int Size = 0;
  uintptr_t Own = 0;
  /// The reduction's buffers, which MPI may use after agree() has given up.
  std::vector<int64_t> Sent;
  std::vector<int64_t> Received;
  std::function<void()> OnFinalize;
};

} // namespace cuint

#endif // CUINT_MPI_LINK_H
