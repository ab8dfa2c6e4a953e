// The runtime's passes over device memory, on the GPU. A survey digests each
// chunk, and finds words that point out of the arena.
#ifndef CUINT_SNAPSHOT_SURVEY_H
#define CUINT_SNAPSHOT_SURVEY_H

#include "memory/AddressSpace.h"
#include "snapshot/SurveyLane.h"
#include "support/Driver.h"

namespace cuint {

struct Survey {
  /// These three are by chunk.
  std::vector<Digest> Digests;
  std::vector<bool> HasData;
  std::vector<bool> HasSuspect;
  /// Words that point into a watched range; one for each 4 KiB of addresses.
  std::vector<uint64_t> Suspects;
  /// There were too many suspects to list.
  bool Overflowed = false;
};

class Surveyor {
public:
  explicit Surveyor(const SideStream &Stream);

  /// No work may be changing the memory that these two read.
  Survey survey(const std::vector<Range> &Chunks,
                const std::vector<ProcessMapping> &Watched = {});
  void copy(const std::vector<Move> &Moves);

private:
  void run(CUfunction Kernel, size_t Blocks, void *Argument);

  const SideStream &Side;
  Owned<CUmodule> Module;
  CUfunction SurveyKernel = nullptr;
  CUfunction CopyKernel = nullptr;
  Scratch Workspace;
};

} // namespace cuint

#endif // CUINT_SNAPSHOT_SURVEY_H
