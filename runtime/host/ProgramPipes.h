// Notices when the program or its libraries (see ProgramLibraries.h) read from
// a pipe, a socket or a terminal without stdio. A place there cannot be set.
#ifndef CUINT_HOST_PROGRAMPIPES_H
#define CUINT_HOST_PROGRAMPIPES_H

#include <cstdint>

namespace cuint {

/// Returns the function that is to replace that Import, or null.
void *wrapperOfReadCall(const char *Import);
/// Counts those functions' calls that have taken such bytes.
uint64_t readsFromPipes();

} // namespace cuint

#endif // CUINT_HOST_PROGRAMPIPES_H
