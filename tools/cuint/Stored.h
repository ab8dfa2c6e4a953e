// Reads the checkpoints in a directory, and changes nothing. A job may be
// writing there meanwhile.
#ifndef CUINT_TOOL_STORED_H
#define CUINT_TOOL_STORED_H

#include "store/Checkpoint.h"

namespace cuint::tool {

struct StoredGeneration {
  uint64_t Number = 0;
  /// Empty if it is good. Otherwise the rest may not be known.
  std::string Damage;
  uint64_t Format = 0;
  /// What a resume reads, for all ranks.
  uint64_t Bytes = 0;
  double Age = 0;
  Checkpoint Saved;
  /// For an MPI job. A rank that has no generation has the number 0.
  std::vector<StoredGeneration> Ranks;
};

/// Newest first. With Verify, every byte is read; without, the list ends at the
/// first that seems good.
std::vector<StoredGeneration> readStored(const std::string &Directory,
                                         bool Verify);

/// The seconds since the newest was saved, if there is one.
std::optional<double> ageOfNewest(const std::string &Directory);

} // namespace cuint::tool

#endif // CUINT_TOOL_STORED_H
