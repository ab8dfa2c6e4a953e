// Finds out whether all ranks have the runtime and the same directory. MPI
// cannot be asked: a rank without the runtime would take the question for one
// of the program's own collectives.
//
// Each rank locks a byte of one file, since locks are never stale. Rank 0 locks
// another once it has seen them all, and else gives up its own.
// Where each node has locks of its own, or none, ranks would take themselves to
// be alone. So each also leaves an empty file, its sign, while it looks.
#ifndef CUINT_MPI_RANKDISCOVERY_H
#define CUINT_MPI_RANKDISCOVERY_H

#include <cstdint>
#include <optional>
#include <string>

namespace cuint {

class RankDiscovery {
public:
  enum class Outcome : uint8_t { Alone, Some, All, AnotherJob };

  /// Announces the rank before MPI_Init, so that others wait if that is slow.
  RankDiscovery(const std::string &Directory,
                std::optional<uint64_t> LikelyRank);
  RankDiscovery(const RankDiscovery &) = delete;
  RankDiscovery &operator=(const RankDiscovery &) = delete;
  /// After Outcome::All, the ranks must exchange a message before this runs.
  ~RankDiscovery();

  /// Looks for the other ranks. If one rank gets Outcome::All, each does.
  Outcome take(uint64_t Rank, uint64_t Size);

private:
  Outcome takeByLocks(uint64_t Rank, uint64_t Size);
  bool seesOtherSign(const std::string &Sign) const;
  /// Locks or unlocks bytes of the file. A Length of 0 reaches to the end.
  bool setLock(uint64_t Byte, short Kind, uint64_t Length = 1) const;
  /// Whether another process has a lock on those bytes.
  bool isLocked(uint64_t Byte, uint64_t Length = 1) const;
  bool awaitLock(uint64_t Byte);
  bool countRanks(uint64_t Size);
  bool awaitVerdict(uint64_t Rank);

  std::string Path;
  int Descriptor;
  int OpenError = 0;
  bool HasCompany = false;
};

} // namespace cuint

#endif // CUINT_MPI_RANKDISCOVERY_H
