// Code in the process whose CUDA calls the linker did not wrap.
#ifndef CUINT_CUDA_LOADEDOBJECTS_H
#define CUINT_CUDA_LOADEDOBJECTS_H

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace cuint {

/// Whether Text holds the file name of CUDA's driver or runtime.
bool namesCuda(std::string_view Text);

/// How code in the process can reach the GPU unseen, such as "it has loaded
/// libcublas.so"; empty if none can.
std::string unseenRouteToGpu();

/// Says how unseen code may keep state on the GPU, or returns "". It is like
/// unseenRouteToGpu(), less the libraries that are known to keep none.
std::string unseenStateOnGpu();

/// Runs Start, which is MPI_Init. The runtime sees the memory that the program
/// gives to MPI, so MPI's libraries then count as no route to the GPU, unless
/// some code calls them unseen.
void attributeToMpi(const std::function<void()> &Start);
/// Notes that the program got an MPI function from dlsym, to call it unseen.
void noteMpiLookup();

/// Names a loaded library such as MPI or NCCL, or returns "".
std::string libraryThatJoinsProcesses();

/// Names an object that may call MPI unseen after MPI_Init, or returns "".
std::string unseenCallerOfMpi();

/// How a shared library could change device memory in the middle of a
/// supervised launch, as when a second thread calls it; empty if none could.
std::string unseenUseDuringLaunch();

/// Returns a digest of the code and constants of the executable or library that
/// holds Address, kernels included. Calls must not overlap.
uint64_t digestOfObjectAt(const void *Address);

/// Says how the executable or library with this copy of the runtime can call a
/// function of the CUDA runtime that the tables lack, and returns "" if it
/// cannot. For a static CUDA runtime, that is known only once CUDA has started.
std::string unknownCudaCalls();

} // namespace cuint

#endif // CUINT_CUDA_LOADEDOBJECTS_H
