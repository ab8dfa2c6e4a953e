// The directories of an MPI job's ranks, which lie in the job's own.
#ifndef CUINT_STORE_RANKSTORES_H
#define CUINT_STORE_RANKSTORES_H

#include "store/Checkpoint.h"

namespace cuint {

std::string rankDirectory(const std::string &Root, uint64_t Rank);
/// Returns the ranks that have a directory in Root.
std::set<uint64_t> ranksIn(const std::string &Root);

/// Throws Failure unless Loaded is the generation that Wanted names.
void requirePart(const Generation &Loaded, const RankPart &Wanted);

/// Forgets that the rank has ended in an earlier run.
void noteRankStarted(const std::string &Root, uint64_t Rank);
bool hasRankEnded(const std::string &Root, uint64_t Rank);
/// Notes that a rank has ended well, and removes the job's checkpoint if all
/// have. Files tell that, since MPI is gone by then. Throws Failure.
void noteRankEnded(const std::string &Root, uint64_t Rank, uint64_t Size);

} // namespace cuint

#endif // CUINT_STORE_RANKSTORES_H
