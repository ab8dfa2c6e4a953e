// The calls that queue work other than copies.
#include "intercept/Wrap.h"
#include "job/Calls.h"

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
                             cudaStream_t DefaultStream,
                             const RealCall &Real) CUINT_LOCKED {
  if (!Config || (Config->numAttrs != 0 && !Config->attrs))
    return TheJob.session().Barrier.unlocked(Real);
  return launch(TheJob,
                {{Config->gridDim, Config->blockDim, Config->dynamicSmemBytes},
                 Function,
                 Values,
                 orDefault(Config->stream, DefaultStream),
                 obstacleIn(*Config),
                 attributesOf(*Config),
                 Real},
                CurrentSite);
}

/// Queues a host function, or with null a graph. A rerun runs both again.
cudaError_t enqueue(Job &TheJob, CUstream Stream, const void *Function,
                    const RealCall &Real) CUINT_LOCKED {
  Session &Run = TheJob.session();
  if (!Function) {
    Run.Unsaved.UsesGraphs = true;
    TheJob.endReplay("it uses graphs");
    TheJob.ways().endLeasesIfBlind();
  }
  DeviceState *const Here = TheJob.admit({Stream});
  if (!Here)
    return Run.Barrier.forward(Real);
  Call Next{CallKind::Callback, Here->Gpu.slot(), Stream};
  return TheJob.run(Next, [&]() CUINT_LOCKED {
    const cudaError_t Result = Run.Barrier.forward(Real);
    Next.Form.Low = Result;
    if (Result != cudaSuccess)
      return Result;
    if (!Function) {
      TheJob.ways().advisor().noteWork();
      TheJob.ways().advisor().reportUnprotected(
          "kernels in graphs run unprotected");
      Next.Change = plainStep(StepKind::LaunchGraph);
    }
    TheJob.addBlockingWork(Stream, Function, false);
    return Result;
  });
}

cudaError_t beginCapture(Job &TheJob, const RealCall &Real) CUINT_LOCKED {
  TheJob.endReplay("it captures a stream into a graph");
  // Setting up is not allowed during a capture, nor are the writer's calls.
  TheJob.admit({});
  TheJob.ways().endLeases();
  const cudaError_t Result = Real();
  if (Result == cudaSuccess)
    ++TheJob.session().Devices.captures();
  return Result;
}

cudaError_t endCapture(Job &TheJob, cudaError_t Result) CUINT_LOCKED {
  unsigned &Captures = TheJob.session().Devices.captures();
  // These errors end the capture as well.
  if (Captures != 0 &&
      (Result == cudaSuccess || Result == cudaErrorStreamCaptureInvalidated ||
       Result == cudaErrorStreamCaptureUnjoined))
    --Captures;
  return Result;
}

} // namespace

#define CUINT_WRAP_LAUNCH(Name, FunctionType, Obstacle)                        \
  CUINT_WRAP(Name, _ptsz,                                                      \
             (FunctionType Function, dim3 Grid, dim3 Block, void **Values,     \
              size_t Shared, cudaStream_t Stream),                             \
             (Function, Grid, Block, Values, Shared, Stream),                  \
             launch(TheJob,                                                    \
                    {{Grid, Block, Shared},                                    \
                     Function,                                                 \
                     Values,                                                   \
                     orDefault(Stream, DefaultStream),                         \
                     Obstacle,                                                 \
                     0,                                                        \
                     Real},                                                    \
                    CurrentSite))

CUINT_WRAP_LAUNCH(__cudaLaunchKernel, cudaKernel_t, nullptr)
CUINT_WRAP_LAUNCH(cudaLaunchKernel, const void *, nullptr)
CUINT_WRAP_LAUNCH(cudaLaunchCooperativeKernel, const void *, Cooperative)

CUINT_WRAP(cudaLaunchKernelExC, _ptsz,
           (const cudaLaunchConfig_t *Config, const void *Function,
            void **Values),
           (Config, Function, Values),
           launchWithConfig(TheJob, Config, Function, Values, DefaultStream,
                            Real))

CUINT_WRAP(cudaGraphLaunch, _ptsz, (cudaGraphExec_t Graph, cudaStream_t Stream),
           (Graph, Stream),
           enqueue(TheJob, orDefault(Stream, DefaultStream), nullptr, Real))

CUINT_WRAP(cudaLaunchHostFunc, _ptsz,
           (cudaStream_t Stream, cudaHostFn_t Callback, void *Data),
           (Stream, Callback, Data),
           enqueue(TheJob, orDefault(Stream, DefaultStream),
                   reinterpret_cast<void *>(Callback), Real))

CUINT_WRAP(cudaLaunchHostFunc_v2, _ptsz,
           (cudaStream_t Stream, cudaHostFn_t Callback, void *Data,
            unsigned SyncMode),
           (Stream, Callback, Data, SyncMode),
           enqueue(TheJob, orDefault(Stream, DefaultStream),
                   reinterpret_cast<void *>(Callback), Real))

CUINT_WRAP(cudaStreamAddCallback, _ptsz,
           (cudaStream_t Stream, cudaStreamCallback_t Callback, void *Data,
            unsigned Flags),
           (Stream, Callback, Data, Flags),
           enqueue(TheJob, orDefault(Stream, DefaultStream),
                   reinterpret_cast<void *>(Callback), Real))

CUINT_WRAP(cudaStreamBeginCapture, _ptsz,
           (cudaStream_t Stream, cudaStreamCaptureMode Mode), (Stream, Mode),
           beginCapture(TheJob, Real))

CUINT_WRAP(cudaStreamBeginCaptureToGraph, _ptsz,
           (cudaStream_t Stream, cudaGraph_t Graph,
            const cudaGraphNode_t *Nodes, const cudaGraphEdgeData *Edges,
            size_t Count, cudaStreamCaptureMode Mode),
           (Stream, Graph, Nodes, Edges, Count, Mode),
           beginCapture(TheJob, Real))

CUINT_WRAP(cudaStreamEndCapture, _ptsz,
           (cudaStream_t Stream, cudaGraph_t *Graph), (Stream, Graph),
           endCapture(TheJob, Unlocked()))

decltype(cuint_v1_site_needs_cuda_interruptify_libs)
    exchangeSite asm("__wrap_cuint_v1_site_needs_cuda_interruptify_libs");
const LaunchSite *exchangeSite(const LaunchSite *Site) {
  return std::exchange(CurrentSite, Site);
}

} // namespace cuint
