// Runs a grid with each thread on a stack of its own, so that its kernel can
// have barriers, shuffles and shared memory. A few blocks are resident at a
// time.
#ifndef CUINT_TEST_STANDIN_FIBERS_H
#define CUINT_TEST_STANDIN_FIBERS_H

#include "Machine.h"

namespace cuint_stand_in {

constexpr int ResidentBlocks = 3;

/// It aborts if threads wait for each other for ever, or at unlike barriers.
void runGridInFibers(dim3 Grid, dim3 Block, Pause Point,
                     const std::function<void()> &Thread);
bool isInFiber();
/// Whether it is in the calling fiber's.
bool liesInStack(uintptr_t Address);

/// Lets other threads run, if this is a fiber.
void pauseThread();
/// Gives how many voted. All that have not returned must call it from one Site.
int meetBlock(bool Vote, int Site);
/// Gives the value of that lane, or the caller's own if there is no such
/// thread.
uint64_t meetWarp(uint64_t Value, unsigned Lane);

/// The kernels' __shared__ variables come just before the dynamic part.
char *staticSharedMemory();
char *dynamicSharedMemory();
constexpr size_t DynamicSharedBytes = 4096;

} // namespace cuint_stand_in

#endif // CUINT_TEST_STANDIN_FIBERS_H
