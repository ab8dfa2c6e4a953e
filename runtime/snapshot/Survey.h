// One pass over device memory, on the GPU: it digests each chunk, and finds
// words that point out of the arena.
#ifndef CUINT_SNAPSHOT_SURVEY_H
#define CUINT_SNAPSHOT_SURVEY_H

#include "memory/AddressSpace.h"
#include "support/Driver.h"

namespace cuint {

struct Survey {
  std::vector<Digest> Digests;
  /// Words that point into a watched range; one for each 4 KiB of addresses.
  std::vector<uint64_t> Suspects;
  /// There were too many suspects to list.
  bool Overflowed = false;
};

class Surveyor {
public:
  explicit Surveyor(const SideStream &Stream);

  /// The device must be idle.
  Survey survey(const std::vector<Range> &Chunks,
                const std::vector<ProcessMapping> &Watched = {});

private:
  const SideStream &Side;
  Owned<CUmodule> Module;
  CUfunction Kernel = nullptr;
  Scratch Workspace;
};

} // namespace cuint

#endif // CUINT_SNAPSHOT_SURVEY_H
