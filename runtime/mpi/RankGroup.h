// The checkpoint of an MPI job. Each rank writes generations in a directory of
// its own. They count once rank 0 has listed one of each, in the job's.
#ifndef CUINT_MPI_RANKGROUP_H
#define CUINT_MPI_RANKGROUP_H

#include "checkpoint/Keeper.h"
#include "mpi/Link.h"
#include "mpi/RankDiscovery.h"

#include <cstring>

namespace cuint {

inline constexpr const char *NotJoined =
    "its ranks share CUINT_DIR, and it uses the GPU before MPI_Init; call that "
    "first, or give each rank a directory";
inline constexpr const char *MpiHasEnded = "MPI_Finalize has been called";

/// All ranks call the members that are not const in the same order.
class Ranks {
public:
  enum class Company : uint8_t {
    /// Each process is a job of its own.
    Apart,
    Together,
    /// They share a directory, and cannot agree on its use.
    NotAll,
    TooLate,
    NoThreads,
  };

  explicit Ranks(Keeper &Checkpoints) : Keep(Checkpoints) {}

  MpiLink &link() { return Link; }
  /// Just after MPI_Init. If the ranks are together, this opens the keeper, or
  /// ends the process.
  Company join(RankDiscovery &Present, bool HasThreads);

  /// Ballot is a struct of int64_t. Gives each field's greatest value.
  template <typename Ballot>
  std::optional<Ballot> poll(Ballot Own, const MpiLink::Persists &KeepWaiting) {
    std::vector<int64_t> Values(sizeof Own / 8);
    std::memcpy(Values.data(), &Own, sizeof Own);
    if (!Link.agree(Values, KeepWaiting))
      return std::nullopt;
    std::memcpy(static_cast<void *>(&Own), Values.data(), sizeof Own);
    return Own;
  }
  template <typename Ballot> Ballot poll(Ballot Own) {
    return poll(Own, nullptr).value_or(Own);
  }

  /// Before the process ends, since the launcher then kills the others.
  void part();

  /// Whether this rank has saved work that commit() has not been offered.
  bool hasNews() const;
  /// Lists each rank's latest generation, unless any has an Obstacle. Began is
  /// when the ranks were held. Gives the outcome, on all ranks.
  SaveNews commit(const std::string &Obstacle, Clock::time_point Began,
                  bool HasRaces);
  /// As the checkpoint that the job has resumed from says.
  bool hadRaces() const { return HadRaces; }

private:
  /// Ends all ranks if any has an Error.
  void requireAll(const std::string &Error);
  /// The Text of the lowest rank that has one, and that rank.
  std::pair<std::string, unsigned> firstOf(const std::string &Text);
  Company chooseCompany(bool HasThreads);
  void holdDirectories();
  void loadCommon();
  void pin(uint64_t Offered);
  void writeList(std::vector<RankPart> Parts, bool HasRaces);

  Keeper &Keep;
  MpiLink Link;
  /// On rank 0.
  std::unique_ptr<Store> Lists;
  /// This rank's generations in the last list, and in others that are kept.
  uint64_t Listed = 0;
  std::set<uint64_t> ListedBefore;
  uint64_t LastOffered = 0;
  bool HadRaces = false;
};

} // namespace cuint

#endif // CUINT_MPI_RANKGROUP_H
