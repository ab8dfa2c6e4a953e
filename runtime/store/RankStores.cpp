#include "store/RankStores.h"

#include <filesystem>
#include <unistd.h>

namespace cuint {
namespace {

constexpr std::string_view RankPrefix = "rank-";
constexpr const char *EndedName = "cuint.ended";

std::string endedFile(const std::string &Root, uint64_t Rank) {
  return rankDirectory(Root, Rank) + "/" + EndedName;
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
  unlink(endedFile(Root, Rank).c_str());
}

bool hasRankEnded(const std::string &Root, uint64_t Rank) {
  refreshNames(rankDirectory(Root, Rank));
  return access(endedFile(Root, Rank).c_str(), F_OK) == 0;
}

void noteRankEnded(const std::string &Root, uint64_t Rank, uint64_t Size) {
  visitDirectory(rankDirectory(Root, Rank))->create(EndedName);
  for (uint64_t Each = 0; Each < Size; ++Each)
    if (!hasRankEnded(Root, Each))
      return;
  // Several ranks may come this far, and only one can remove that file.
  if (unlink(endedFile(Root, 0).c_str()) != 0)
    return;
  // The list goes first, so that a kill leaves no half of a checkpoint.
  Store Lists(visitDirectory(Root));
  Lists.clear();
  if (!Lists.empty())
    return;
  // An earlier job may have had more.
  for (const uint64_t Each : ranksIn(Root)) {
    unlink(endedFile(Root, Each).c_str());
    Store(visitDirectory(rankDirectory(Root, Each))).clear();
    rmdir(rankDirectory(Root, Each).c_str());
  }
}

} // namespace cuint
