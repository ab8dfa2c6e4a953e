// The calls that queue work other than copies.
#include "cuda/Real.h"
#include "job/Job.h"

#include <utility>

namespace cuint {
namespace {

thread_local const LaunchSite *CurrentSite = nullptr;

constexpr const char *Cooperative = "it is launched cooperatively";

/// Stands for the attributes that a kernel can observe.
uint64_t attributesOf(const cudaLaunchConfig_t &Config) {
  uint64_t Sum = 0;
  for (unsigned Index = 0; Index < Config.numAttrs; ++Index)
    if (const cudaLaunchAttribute &Each = Config.attrs[Index];
        Each.id == cudaLaunchAttributeClusterDimension)
      Sum += digestOfAll(Each.val.clusterDim.x, Each.val.clusterDim.y,
                         Each.val.clusterDim.z)
                 .Low;
  return Sum;
}

const char *obstacleIn(const cudaLaunchConfig_t &Config) {
  for (unsigned Index = 0; Index < Config.numAttrs; ++Index) {
    const cudaLaunchAttribute &Attribute = Config.attrs[Index];
    switch (Attribute.id) {
    case cudaLaunchAttributeIgnore:
    case cudaLaunchAttributeAccessPolicyWindow:
    case cudaLaunchAttributePriority:
    case cudaLaunchAttributeMemSyncDomain:
    case cudaLaunchAttributeMemSyncDomainMap:
      break;
    case cudaLaunchAttributeCooperative:
      if (Attribute.val.cooperative != 0)
        return Cooperative;
      break;
    default:
      return "it is launched with an attribute, such as a cluster size, that "
             "ties its blocks to each other or to other work";
    }
  }
  return nullptr;
}

cudaError_t launchWithConfig(Job &TheJob, const cudaLaunchConfig_t *Config,
                             const void *Function, void **Values,
                             cudaStream_t DefaultStream, const RealCall &Real) {
  if (!Config || (Config->numAttrs != 0 && !Config->attrs))
    return Real();
  return TheJob.launch({Function, Config->gridDim, Config->blockDim, Values,
                        Config->dynamicSmemBytes,
                        orDefault(Config->stream, DefaultStream),
                        obstacleIn(*Config), attributesOf(*Config), Real},
                       CurrentSite);
}

cudaError_t endCapture(Job &TheJob, cudaError_t Result) {
  // These errors end the capture as well.
  if (Result == cudaSuccess || Result == cudaErrorStreamCaptureInvalidated ||
      Result == cudaErrorStreamCaptureUnjoined)
    TheJob.endCapture();
  return Result;
}

} // namespace

#define CUINT_WRAP_LAUNCH(Name, FunctionType, Obstacle)                        \
  CUINT_WRAP(                                                                  \
      Name, _ptsz,                                                             \
      (FunctionType Function, dim3 Grid, dim3 Block, void **Values,            \
       size_t Shared, cudaStream_t Stream),                                    \
      (Function, Grid, Block, Values, Shared, Stream),                         \
      TheJob->launch({Function, Grid, Block, Values, Shared,                   \
                      orDefault(Stream, DefaultStream), Obstacle, 0, Real},    \
                     CurrentSite))

CUINT_WRAP_LAUNCH(__cudaLaunchKernel, cudaKernel_t, nullptr)
CUINT_WRAP_LAUNCH(cudaLaunchKernel, const void *, nullptr)
CUINT_WRAP_LAUNCH(cudaLaunchCooperativeKernel, const void *, Cooperative)

CUINT_WRAP(cudaLaunchKernelExC, _ptsz,
           (const cudaLaunchConfig_t *Config, const void *Function,
            void **Values),
           (Config, Function, Values),
           launchWithConfig(*TheJob, Config, Function, Values, DefaultStream,
                            Real))

CUINT_WRAP(cudaGraphLaunch, _ptsz, (cudaGraphExec_t Graph, cudaStream_t Stream),
           (Graph, Stream),
           TheJob->enqueue(orDefault(Stream, DefaultStream), nullptr, Real))

CUINT_WRAP(cudaLaunchHostFunc, _ptsz,
           (cudaStream_t Stream, cudaHostFn_t Callback, void *Data),
           (Stream, Callback, Data),
           TheJob->enqueue(orDefault(Stream, DefaultStream),
                           reinterpret_cast<void *>(Callback), Real))

CUINT_WRAP(cudaLaunchHostFunc_v2, _ptsz,
           (cudaStream_t Stream, cudaHostFn_t Callback, void *Data,
            unsigned SyncMode),
           (Stream, Callback, Data, SyncMode),
           TheJob->enqueue(orDefault(Stream, DefaultStream),
                           reinterpret_cast<void *>(Callback), Real))

CUINT_WRAP(cudaStreamAddCallback, _ptsz,
           (cudaStream_t Stream, cudaStreamCallback_t Callback, void *Data,
            unsigned Flags),
           (Stream, Callback, Data, Flags),
           TheJob->enqueue(orDefault(Stream, DefaultStream),
                           reinterpret_cast<void *>(Callback), Real))

CUINT_WRAP(cudaStreamBeginCapture, _ptsz,
           (cudaStream_t Stream, cudaStreamCaptureMode Mode), (Stream, Mode),
           TheJob->beginCapture(Real))

CUINT_WRAP(cudaStreamBeginCaptureToGraph, _ptsz,
           (cudaStream_t Stream, cudaGraph_t Graph,
            const cudaGraphNode_t *Nodes, const cudaGraphEdgeData *Edges,
            size_t Count, cudaStreamCaptureMode Mode),
           (Stream, Graph, Nodes, Edges, Count, Mode),
           TheJob->beginCapture(Real))

CUINT_WRAP(cudaStreamEndCapture, _ptsz,
           (cudaStream_t Stream, cudaGraph_t *Graph), (Stream, Graph),
           endCapture(*TheJob, Real()))

decltype(cuint_v1_site_needs_cuda_interruptify_libs)
    exchangeSite asm("__wrap_cuint_v1_site_needs_cuda_interruptify_libs");
const LaunchSite *exchangeSite(const LaunchSite *Site) {
  return std::exchange(CurrentSite, Site);
}

} // namespace cuint
