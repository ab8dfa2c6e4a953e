// What an image needs of the processor and the kernel.
#ifndef CUINT_PROCESS_MACHINE_H
#define CUINT_PROCESS_MACHINE_H

#include "store/ProcessState.h"

namespace cuint {

/// Returns why this process can have no image on this system, or "".
std::string whySystemLacksImages();

MachineTraits describeMachine();

/// Returns "" if an image that was made on a Saved machine can run on this one.
std::string whyMachineDiffers(const MachineTraits &Saved);

} // namespace cuint

#endif // CUINT_PROCESS_MACHINE_H
