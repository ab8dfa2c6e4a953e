// Tells whose code has made a call that the runtime has hooked.
#ifndef CUINT_PROCESS_CALLERS_H
#define CUINT_PROCESS_CALLERS_H

#include <cstdint>

namespace cuint {

/// Takes the return address of a hook that is running. If that is in the C
/// library, as for realpath() or fread(), returns the one that leads out of it.
uint64_t callerBeyondLibc(uint64_t Caller);

/// Whether the code at Caller is the program's. Fortran's library counts too,
/// since a Fortran program does all through it. This takes the loader's lock.
bool asksForProgram(uint64_t Caller);

} // namespace cuint

#endif // CUINT_PROCESS_CALLERS_H
