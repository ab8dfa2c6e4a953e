// The calls by which a program makes its kernels and variables known. CUDA's
// own part of them runs outside the program too. Otherwise its records would
// count as the program's heap, which a marked loop must not change.
#include "host/RuntimeCopies.h"
#include "intercept/Wrap.h"

namespace cuint {
namespace {

template <typename Change> void update(Change Apply) {
  const OutsideProgram Scope;
  if (Job *TheJob = Job::active())
    TheJob->enter([&]() CUINT_LOCKED { Apply(TheJob->session().Kernels); });
}

cudaError_t getKernel(Job &TheJob, const cudaKernel_t *Handle, const void *Stub,
                      const RealCall &Real) CUINT_LOCKED {
  // Loading a kernel may wait for the device.
  TheJob.awaitLaunches(false);
  const cudaError_t Result = Real();
  if (Result == cudaSuccess)
    TheJob.session().Kernels.addHandle(*Handle, Stub);
  return Result;
}

} // namespace

void wrap::__cudaRegisterFunction(void **Module, const char *Stub,
                                  char *Function, const char *Symbol, int Limit,
                                  uint3 *Thread, uint3 *Block, dim3 *BlockSize,
                                  dim3 *GridSize, int *WarpSize) {
  const OutsideProgram Scope;
  real::__cudaRegisterFunction(Module, Stub, Function, Symbol, Limit, Thread,
                               Block, BlockSize, GridSize, WarpSize);
  update(
      [&](KernelRegistry &Known) { Known.addFunction(Module, Stub, Symbol); });
}

void wrap::__cudaRegisterVar(void **Module, char *Shadow, char *Address,
                             const char *Symbol, int Extern, size_t Size,
                             int Constant, int Global) {
  const OutsideProgram Scope;
  real::__cudaRegisterVar(Module, Shadow, Address, Symbol, Extern, Size,
                          Constant, Global);
  // The file that defines an extern variable registers it too, with its size.
  if (Extern == 0)
    update([&](KernelRegistry &Known) {
      Known.addVariable(Module, Shadow, Symbol, Size);
    });
}

void wrap::__cudaRegisterManagedVar(void **Module, void **Shadow, char *Address,
                                    const char *Symbol, int Extern, size_t Size,
                                    int Constant, int Global) {
  const OutsideProgram Scope;
  real::__cudaRegisterManagedVar(Module, Shadow, Address, Symbol, Extern, Size,
                                 Constant, Global);
  if (Job *TheJob = Job::active())
    TheJob->enter([&]() CUINT_LOCKED {
      TheJob->session().Kernels.addManagedVariable(Module, Shadow, Symbol,
                                                   Extern == 0 ? Size : 0);
      TheJob->ways().loseImages("it has a __managed__ variable", true);
      TheJob->endReplay("it has a __managed__ variable");
    });
}

CUINT_WRAP_CALL(cudaGetKernel, (cudaKernel_t * Handle, const void *Stub),
                (Handle, Stub), getKernel(TheJob, Handle, Stub, Unlocked))

CUINT_WRAP_CALL(__cudaGetKernel, (cudaKernel_t * Handle, const void *Stub),
                (Handle, Stub), getKernel(TheJob, Handle, Stub, Unlocked))

decltype(cuint_v1_register_needs_cuda_interruptify_libs) registerRecords asm(
    "__wrap_cuint_v1_register_needs_cuda_interruptify_libs");
int registerRecords(const void *HostGate, const KernelRecord *Records,
                    unsigned Count) {
  warnIfPassive();
  update([&](KernelRegistry &Known) {
    Known.addRecords(HostGate, Records, Count);
  });
  return 0;
}

decltype(cuint_v1_frames_needs_cuda_interruptify_libs)
    registerFrames asm("__wrap_cuint_v1_frames_needs_cuda_interruptify_libs");
int registerFrames(const void *HostGate, const FrameRecord *Records,
                   unsigned Count, unsigned Compiler) {
  update([&](KernelRegistry &Known) {
    Known.addFrames(HostGate, Records, Count, Compiler);
  });
  return 0;
}

decltype(cuint_v1_links_needs_cuda_interruptify_libs)
    registerLinks asm("__wrap_cuint_v1_links_needs_cuda_interruptify_libs");
int registerLinks(const LinkRecord *Records, unsigned Count) {
  update([&](KernelRegistry &Known) {
    for (unsigned Index = 0; Index < Count; ++Index)
      Known.links().add(Records[Index]);
  });
  return 0;
}

} // namespace cuint
