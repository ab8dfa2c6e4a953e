// The executable and each shared library can have a copy of the runtime. One of
// them at most runs the job. The others are passive: they pass calls on to
// CUDA.
#ifndef CUINT_HOST_RUNTIMECOPIES_H
#define CUINT_HOST_RUNTIMECOPIES_H

#include <cuda_runtime_api.h>
#include <link.h>

namespace cuint {

/// What a passive copy needs of the active one, which owns the arena. Copies of
/// different releases share this layout; it can only grow, under a new note
/// type.
struct Services {
  cudaError_t (*Free)(void *);
  cudaError_t (*Reset)();
};

/// Makes this copy the active one, if it can be. Offered must last.
bool becomeActive(const Services &Offered);

/// Returns the active copy's services if this copy is passive, or else null.
const Services *otherActiveCopy();

/// Returns null if a copy is active, or the executable's will be.
const char *whyNoCopyIsActive();

/// Warns, once, if this copy is passive and so leaves its kernels unprotected.
void warnIfPassive();

bool hasRuntimeCopy(const dl_phdr_info &Object);

/// Whether the loader knows the object that holds this copy by that path.
bool isOwnObject(const char *Path);

} // namespace cuint

#endif // CUINT_HOST_RUNTIMECOPIES_H
