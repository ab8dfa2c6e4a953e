// Wrappers that do nothing until the job has started.
#ifndef CUINT_INTERCEPT_STARTUP_H
#define CUINT_INTERCEPT_STARTUP_H

namespace cuint {

/// Makes the program's heap allocations start as zeros. Programs upload arrays
/// that they have set only in part, and the rest would differ in a rerun.
void zeroHeapFromNowOn();

/// Has Loaded called after each dlopen by the program.
void watchLoader(void (*Loaded)(void *Library, const char *Path));

/// Hands the process's changes to files to ProgramFiles, and has Exiting called
/// when it ends by itself. Throws Failure.
void interceptFiles(void (*Exiting)(int Status));

/// Has the job see the program's calls of a shared MPI library, if it knows
/// that MPI.
void interceptMpi();
bool willSeeMpiInit();

} // namespace cuint

#endif // CUINT_INTERCEPT_STARTUP_H
