// The CUDA runtime's header, with the functions that it lacks in some toolkits.
// The runtime may be built with one toolkit and linked with another, so it must
// know them all, and be ready for any of these to be missing.
#ifndef CUINT_CUDA_TOOLKIT_H
#define CUINT_CUDA_TOOLKIT_H

#include <cuda_runtime_api.h>

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's
extern "C" {
#if CUDART_VERSION < 12030
struct cudaGraphEdgeData;
cudaError_t cudaStreamBeginCaptureToGraph(cudaStream_t, cudaGraph_t,
                                          const cudaGraphNode_t *,
                                          const cudaGraphEdgeData *, size_t,
                                          cudaStreamCaptureMode);
#endif
#if CUDART_VERSION < 12040
cudaError_t cudaFuncGetParamInfo(const void *, size_t, size_t *, size_t *);
#endif
#if CUDART_VERSION < 12050
cudaError_t cudaGetDriverEntryPointByVersion(const char *, void **, unsigned,
                                             unsigned long long,
                                             cudaDriverEntryPointQueryResult *);
#endif
#if CUDART_VERSION < 13020
cudaError_t cudaLaunchHostFunc_v2(cudaStream_t, cudaHostFn_t, void *, unsigned);
#endif
}
// NOLINTEND(readability-identifier-naming)

namespace cuint {

/// What a wrapper returns if the program's CUDA runtime lacks its function. The
/// runtime's own calls go through the wrappers too.
constexpr cudaError_t MissingFunction = cudaErrorNotSupported;

/// cudaGetDriverEntryPoint, which later headers deprecate or leave out.
cudaError_t getDriverEntryPoint(
    const char *Name, void **Function, unsigned long long Flags,
    cudaDriverEntryPointQueryResult *Found) asm("cudaGetDriverEntryPoint");

} // namespace cuint

#endif // CUINT_CUDA_TOOLKIT_H
