// Finds out whether all ranks have the runtime and the same directory. MPI
// cannot be asked: a rank without the runtime would take the question for one
// of the program's own collectives.
//
// Each rank locks a byte of one file, since locks are never stale. Rank 0 locks
// another once it has seen them all, and else gives up its own.
#ifndef CUINT_MPI_RANKDISCOVERY_H
#define CUINT_MPI_RANKDISCOVERY_H

#include <cstdint>
#include <optional>
#include <string>

namespace cuint {

class RankDiscovery {
public:
  enum class Outcome : uint8_t { Alone, Some, All, AnotherJob };

  /// Before MPI_Init, so that the others wait for a rank that is slow in that.
  RankDiscovery(const std::string &Directory,
                std::optional<uint64_t> LikelyRank);
  RankDiscovery(const RankDiscovery &) = delete;
  RankDiscovery &operator=(const RankDiscovery &) = delete;
  /// After All, this must wait until the ranks have exchanged a message.
  ~RankDiscovery();

  /// If one rank gets All, each does.
  Outcome take(uint64_t Rank, uint64_t Size);

private:
  /// A Length of 0 reaches to the end.
  bool setLock(uint64_t Byte, short Kind, uint64_t Length = 1) const;
  /// By another process.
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
