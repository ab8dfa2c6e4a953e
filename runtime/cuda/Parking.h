// Hands the process's GPUs back through NVIDIA's checkpoint API, which moves
// their memory to the host. CRIU can then dump the process.
#ifndef CUINT_CUDA_PARKING_H
#define CUINT_CUDA_PARKING_H

#include <cstdint>
#include <string>

namespace cuint {

/// The memory that the process has written, and how much more it could have.
uint64_t hostMemoryInUse();
uint64_t hostRoom();

/// Throws Failure unless the host has room for that much device memory, since
/// running out would kill the process.
void requireHostRoom(uint64_t Bytes);

/// Gives up the GPUs, which must be idle. If this throws Failure, the process
/// still has them.
void parkProcess();
/// Takes the GPUs again. Moves has the UUID of each GPU that the process could
/// see and then that of its replacement, or is empty. If this throws Failure,
/// the process stays parked.
void unparkProcess(const std::string &Moves = "");

/// The CUDA versions of the first drivers that can park, and that can move a
/// parked process to other GPUs.
constexpr int FirstParkingDriver = 12080;
constexpr int FirstMovingDriver = 13000;

/// Returns the driver's CUDA version.
int driverVersion();

} // namespace cuint

#endif // CUINT_CUDA_PARKING_H
