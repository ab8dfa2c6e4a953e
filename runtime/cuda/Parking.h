// Hands the process's GPUs back through NVIDIA's checkpoint API, which moves
// their memory to the host. CRIU can then dump the process.
#ifndef CUINT_CUDA_PARKING_H
#define CUINT_CUDA_PARKING_H

#include <cstdint>

namespace cuint {

/// Gives up the GPUs, which must be idle and hold at least Bytes. If this
/// throws Failure, the process still has them.
void parkProcess(uint64_t Bytes);
/// Takes the GPUs again. If this throws Failure, the process stays parked.
void unparkProcess();

} // namespace cuint

#endif // CUINT_CUDA_PARKING_H
