// Finds the blocks of the heap that a library's constructors have taken. Those
// run before the library's calls can be redirected.
#ifndef CUINT_HOST_EARLYBLOCKS_H
#define CUINT_HOST_EARLYBLOCKS_H

#include "support/Range.h"

#include <vector>

namespace cuint {

/// Lists the blocks of glibc's malloc that pointers in the Roots lead to, but
/// for stdio's streams. It goes by their headers, so it may list too many.
std::vector<Range> blocksReachedFrom(std::vector<Range> Roots);

} // namespace cuint

#endif // CUINT_HOST_EARLYBLOCKS_H
