// The arena's memory cannot be exported, and by the time that a program tries,
// it is too late to allocate another kind. So this file is an archive member of
// its own: the linker takes it only for a program that has such a call, and the
// runtime sees at start-up that it is there.
#include "cuda/Real.h"
#include "support/Clock.h"

namespace cuint {

extern const bool ProgramExportsMemory;
const bool ProgramExportsMemory = true;

cudaError_t wrap::cudaIpcGetMemHandle(cudaIpcMemHandle_t *Handle,
                                      void *Pointer) {
  const OutsideProgram Scope;
  return real::cudaIpcGetMemHandle(Handle, Pointer);
}

} // namespace cuint
