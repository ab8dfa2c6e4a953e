// The directories of an MPI job's ranks, which lie in the job's own.
#ifndef CUINT_STORE_RANKSTORES_H
#define CUINT_STORE_RANKSTORES_H

#include "store/Checkpoint.h"

namespace cuint {

std::string rankDirectory(const std::string &Root, uint64_t Rank);
/// The ranks that have one, in order.
std::set<uint64_t> ranksIn(const std::string &Root);

/// Throws Failure unless Loaded is the generation that Wanted names.
void requirePart(const Generation &Loaded, const RankPart &Wanted);

/// Forgets that the rank has ended in an earlier run.
void noteRankStarted(const std::string &Root, uint64_t Rank);
bool hasRankEnded(const std::string &Root, uint64_t Rank);
/// The rank has ended well. If all have, removes the job's checkpoint: MPI
/// is gone by then, and another rank may still be writing results. Throws
/// Failure.
void noteRankEnded(const std::string &Root, uint64_t Rank, uint64_t Size);

} // namespace cuint

#endif // CUINT_STORE_RANKSTORES_H
