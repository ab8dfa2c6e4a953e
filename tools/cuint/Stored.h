// Reads the checkpoints in a directory, and changes nothing. A job may be
// writing there meanwhile.
#ifndef CUINT_TOOL_STORED_H
#define CUINT_TOOL_STORED_H

#include "store/Checkpoint.h"

namespace cuint::tool {

struct StoredGeneration {
  uint64_t Number = 0;
  /// Why the generation is unusable, or "". If set, the rest may not be known.
  std::string Damage;
  uint64_t Format = 0;
  /// The bytes that a resume reads, for all ranks.
  uint64_t Bytes = 0;
  double Age = 0;
  Checkpoint Saved;
  /// The ranks' generations, for an MPI job. One that has none has the number
  /// 0.
  std::vector<StoredGeneration> Ranks;
};

/// Reads the generations, newest first. With Verify, every byte is read;
/// without, the list ends at the first that seems good.
std::vector<StoredGeneration> readStored(const std::string &Directory,
                                         bool Verify);

/// Returns the seconds since the newest generation was saved, if there is one.
std::optional<double> ageOfNewest(const std::string &Directory);

} // namespace cuint::tool

#endif // CUINT_TOOL_STORED_H
