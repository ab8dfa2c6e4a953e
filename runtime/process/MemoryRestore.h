// Loads an image's memory beside this process's own, ready to take its place.
#ifndef CUINT_PROCESS_MEMORYRESTORE_H
#define CUINT_PROCESS_MEMORYRESTORE_H

#include "process/Restorer.h"
#include "store/Generation.h"

namespace cuint {

/// Returns the size of the stage that stageMemory() needs.
uint64_t stageSizeFor(const ProcessState &Saved);

/// Builds each mapping on the stage, with its pages from the blob First on, and
/// adds the calls that put it in place of the process's memory. Throws Failure.
void stageMemory(const ProcessState &Saved, const Generation &From,
                 size_t First, Restorer &Plan);

} // namespace cuint

#endif // CUINT_PROCESS_MEMORYRESTORE_H
