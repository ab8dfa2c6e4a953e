// The blocks of memory that the program has taken in its set-up: in its own
// code, in its libraries (see ProgramLibraries.h) or by the C++ library.
#ifndef CUINT_HOST_PROGRAMHEAP_H
#define CUINT_HOST_PROGRAMHEAP_H

#include "support/Range.h"

#include <vector>

namespace cuint {

/// Returns the function that is to replace that Import, or null.
void *wrapperOfHeapCall(const char *Import);
/// Begins to note the blocks that those functions give.
void watchProgramHeap();
/// Adds those that a library has taken before its calls were replaced. Roots
/// are its variables. The caller must be outside the program.
void noteBlocksReachedFrom(const std::vector<Range> &Roots);
/// Ends that, and returns those that have not been freed.
std::vector<Range> takeProgramHeap();

/// From now on, looks out for the end of the blocks that have those Starts.
/// Call it once.
void watchFrees(std::vector<uint64_t> Starts);
/// Returns the start of such a block that has been freed, or 0.
uint64_t freedBlock();

} // namespace cuint

#endif // CUINT_HOST_PROGRAMHEAP_H
