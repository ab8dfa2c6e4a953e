// Stream capture, and graphs that run what was captured in its order.
#include "Machine.h"

#include <cuda_runtime_api.h>

using cuint_stand_in::Graph;
using cuint_stand_in::Machine;

// The names are CUDA's.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

cudaError_t cudaStreamBeginCapture(cudaStream_t Stream, cudaStreamCaptureMode) {
  Machine::get().stream(Stream).capture() = new Graph;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t Stream, cudaGraph_t *Result) {
  *Result = reinterpret_cast<cudaGraph_t>(
      Machine::get().stream(Stream).capture().exchange(nullptr));
  return static_cast<cudaError_t>(
      cuint_stand_in::report(*Result ? cudaSuccess : cudaErrorIllegalState));
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *Result, cudaGraph_t Source,
                                 unsigned long long) {
  *Result = reinterpret_cast<cudaGraphExec_t>(Source);
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t Runnable, cudaStream_t Stream) {
  for (const auto &Task : *reinterpret_cast<const Graph *>(Runnable))
    Machine::get().enqueue(Stream, Task);
  return cudaSuccess;
}

} // extern "C"
// NOLINTEND(readability-identifier-naming)
