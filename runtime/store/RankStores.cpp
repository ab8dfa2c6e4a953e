#include "store/RankStores.h"

#include <filesystem>
#include <unistd.h>

namespace cuint {
namespace {

constexpr std::string_view RankPrefix = "rank-";
constexpr const char *EndedName = "cuint.ended";

/// Another rank may be doing the same.
void clearUnlessGone(const std::string &Directory) {
  try {
    Store(visitDirectory(Directory)).clear();
  } catch (const Failure &Error) {
    debug(Error.what());
  }
}

} // namespace

std::string rankDirectory(const std::string &Root, uint64_t Rank) {
  return std::filesystem::path(Root) /
         (std::string(RankPrefix) + std::to_string(Rank));
}

std::set<uint64_t> ranksIn(const std::string &Root) {
  std::set<uint64_t> Ranks;
  for (const std::string &Name : visitDirectory(Root)->list()) {
    if (Name.size() <= RankPrefix.size())
      continue;
    const uint64_t Rank = std::strtoull(&Name[RankPrefix.size()], nullptr, 10);
    if (Name == std::string(RankPrefix) + std::to_string(Rank))
      Ranks.insert(Rank);
  }
  return Ranks;
}

void requirePart(const Generation &Loaded, const RankPart &Wanted) {
  if (partOf(Loaded.Number, Loaded.Description).Print != Wanted.Print)
    throw Failure("its files are of another run");
}

void noteRankStarted(const std::string &Root, uint64_t Rank) {
  try {
    visitDirectory(rankDirectory(Root, Rank))->remove(EndedName);
  } catch (const Failure &Error) {
    debug(Error.what());
  }
}

bool hasRankEnded(const std::string &Root, uint64_t Rank) {
  return visitDirectory(rankDirectory(Root, Rank))
      ->stateOf(EndedName)
      .has_value();
}

void noteRankEnded(const std::string &Root, uint64_t Rank, uint64_t Size) {
  openDirectory(rankDirectory(Root, Rank))->create(EndedName);
  const std::set<uint64_t> Here = ranksIn(Root);
  for (const uint64_t Each : Here)
    if (Each < Size && !hasRankEnded(Root, Each))
      return;
  // The list goes first, so that a kill leaves no half of a checkpoint.
  clearUnlessGone(Root);
  if (!Store(visitDirectory(Root)).empty())
    throw Failure("cannot remove the checkpoint in " + inQuotes(Root));
  for (const uint64_t Each : Here) {
    const std::string Directory = rankDirectory(Root, Each);
    clearUnlessGone(Directory);
    visitDirectory(Directory)->remove(EndedName);
    rmdir(Directory.c_str());
  }
}

} // namespace cuint
