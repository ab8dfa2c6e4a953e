// Code in the process whose CUDA calls the linker did not wrap.
#ifndef CUINT_CUDA_LOADEDOBJECTS_H
#define CUINT_CUDA_LOADEDOBJECTS_H

#include <cstdint>
#include <functional>
#include <string>

namespace cuint {

/// How code in the process can reach the GPU unseen, such as "it has loaded
/// libcublas.so"; empty if none can.
std::string unseenRouteToGpu();

/// The same, less the libraries that are known to carry nothing from one call
/// to the next.
std::string unseenStateOnGpu();

/// Runs Start, which is MPI_Init. The runtime sees the memory that the program
/// gives to MPI, so MPI's libraries then count as no route to the GPU, unless
/// some code calls them unseen.
void attributeToMpi(const std::function<void()> &Start);
/// The program has got one of MPI's functions from dlsym, and so can.
void noteMpiLookup();

/// Such as MPI's; empty if none is loaded.
std::string libraryThatJoinsProcesses();

/// How a shared library could change device memory in the middle of a
/// supervised launch, as when a second thread calls it; empty if none could.
std::string unseenUseDuringLaunch();

/// A digest of the code and constants of the executable or library that holds
/// Address, kernels included. Callers take turns.
uint64_t digestOfObjectAt(const void *Address);

} // namespace cuint

#endif // CUINT_CUDA_LOADEDOBJECTS_H
