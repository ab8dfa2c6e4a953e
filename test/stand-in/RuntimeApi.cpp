// The functions of the CUDA runtime that the test programs use.
#include "Machine.h"

#include "control/SymbolName.h"

#include <cstring>
#include <cuda_runtime_api.h>
#include <utility>

using standin::Machine;
using standin::Memory;

namespace {

struct Configuration {
  dim3 Grid;
  dim3 Block;
  size_t SharedBytes;
  cudaStream_t Stream;
};

thread_local cudaError_t LastError = cudaSuccess;
thread_local std::vector<Configuration> Configurations;

/// By host stub and by host shadow.
std::map<const void *, std::pair<std::string, size_t>> &symbols() {
  static auto *const Known =
      new std::map<const void *, std::pair<std::string, size_t>>;
  return *Known;
}

cudaError_t fail(cudaError_t Error) { return LastError = Error; }

const standin::HostKernel &kernelFor(const void *Stub) {
  return Machine::get().kernels().at(symbols().at(Stub).first);
}

char *variableFor(const void *Shadow) {
  return static_cast<char *>(
      Machine::get().variables().at(symbols().at(Shadow).first));
}

cudaError_t allocate(void **Pointer, size_t Size, Memory Kind) {
  if (Size > standin::DeviceCapacity)
    return fail(cudaErrorMemoryAllocation);
  *Pointer = Machine::get().allocate(Size, Kind);
  return cudaSuccess;
}

cudaError_t now(const std::function<void()> &Task) {
  Machine::get().enqueue(nullptr, Task);
  Machine::get().synchronise(nullptr);
  return cudaSuccess;
}

cudaError_t launch(const void *Stub, dim3 Grid, dim3 Block, void **Arguments,
                   cudaStream_t Stream) {
  if (Grid.x == 0 || Block.x * Block.y * Block.z > 1024)
    return fail(cudaErrorInvalidValue);
  Machine::get().enqueue(Stream, [=, Thread = kernelFor(Stub).Bind(Arguments)] {
    standin::runGrid(Grid, Block, Thread);
  });
  return cudaSuccess;
}

} // namespace

// The names are CUDA's.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {

void **__cudaRegisterFatBinary(void *Image) { return new void *(Image); }
void __cudaRegisterFatBinaryEnd(void **) {}
void __cudaUnregisterFatBinary(void **) {}
char __cudaInitModule(void **) { return 1; }

void __cudaRegisterFunction(void **, const char *Stub, char *,
                            const char *Symbol, int, uint3 *, uint3 *, dim3 *,
                            dim3 *, int *) {
  symbols()[Stub] = {cuint::instanceOf(cuint::signatureOf(Symbol)), 0};
}

void __cudaRegisterVar(void **, char *Shadow, char *, const char *Symbol, int,
                       size_t Size, int, int) {
  symbols()[Shadow] = {cuint::signatureOf(Symbol), Size};
}

cudaError_t __cudaGetKernel(cudaKernel_t *Handle, const void *Stub) {
  *Handle = reinterpret_cast<cudaKernel_t>(new const void *(Stub));
  return cudaSuccess;
}

unsigned __cudaPushCallConfiguration(dim3 Grid, dim3 Block, size_t SharedBytes,
                                     cudaStream_t Stream) {
  Configurations.push_back({Grid, Block, SharedBytes, Stream});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *Grid, dim3 *Block,
                                       size_t *SharedBytes,
                                       cudaStream_t *Stream) {
  const Configuration Last = Configurations.back();
  Configurations.pop_back();
  *Grid = Last.Grid;
  *Block = Last.Block;
  *SharedBytes = Last.SharedBytes;
  *Stream = Last.Stream;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t Handle, dim3 Grid, dim3 Block,
                               void **Arguments, size_t, cudaStream_t Stream) {
  return launch(*reinterpret_cast<const void **>(Handle), Grid, Block,
                Arguments, Stream);
}

cudaError_t cudaLaunchKernel(const void *Stub, dim3 Grid, dim3 Block,
                             void **Arguments, size_t, cudaStream_t Stream) {
  return launch(Stub, Grid, Block, Arguments, Stream);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *Config,
                                const void *Stub, void **Arguments) {
  return launch(Stub, Config->gridDim, Config->blockDim, Arguments,
                Config->stream);
}

cudaError_t cudaLaunchHostFunc(cudaStream_t Stream, cudaHostFn_t Callback,
                               void *Data) {
  Machine::get().enqueue(Stream, [=] { Callback(Data); });
  return cudaSuccess;
}

cudaError_t cudaFuncGetParamInfo(const void *Stub, size_t Index, size_t *Offset,
                                 size_t *Size) {
  const std::vector<size_t> &Sizes = kernelFor(Stub).ParameterSizes;
  if (Index >= Sizes.size())
    return fail(cudaErrorInvalidValue);
  *Offset = 0;
  *Size = Sizes[Index];
  return cudaSuccess;
}

cudaError_t
cudaGetDriverEntryPointByVersion(const char *Name, void **Function, unsigned,
                                 unsigned long long,
                                 cudaDriverEntryPointQueryResult *) {
  *Function = standin::driverFunction(Name);
  return cudaSuccess;
}

cudaError_t cudaGetLastError() { return std::exchange(LastError, cudaSuccess); }

const char *cudaGetErrorString(cudaError_t) { return "a stand-in error"; }

cudaError_t cudaGetDevice(int *Device) {
  *Device = 0;
  return cudaSuccess;
}

// One multiprocessor, which holds one block.
cudaError_t cudaDeviceGetAttribute(int *Value, cudaDeviceAttr, int) {
  *Value = 1;
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  Machine::get().synchronise();
  return cudaSuccess;
}

cudaError_t cudaDeviceReset() { return cudaDeviceSynchronize(); }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *Stream, unsigned Flags) {
  *Stream =
      reinterpret_cast<cudaStream_t>(Machine::get().createStream(Flags == 0));
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t Stream) {
  Machine::get().synchronise(Stream);
  return cudaSuccess;
}

cudaError_t cudaMalloc(void **Pointer, size_t Size) {
  return allocate(Pointer, Size, Memory::Device);
}

cudaError_t cudaMallocPitch(void **Pointer, size_t *Pitch, size_t Width,
                            size_t Height) {
  *Pitch = (Width + 511) / 512 * 512;
  return allocate(Pointer, *Pitch * Height, Memory::Device);
}

cudaError_t cudaMallocManaged(void **Pointer, size_t Size, unsigned) {
  return allocate(Pointer, Size, Memory::Managed);
}

cudaError_t cudaHostAlloc(void **Pointer, size_t Size, unsigned) {
  return allocate(Pointer, Size, Memory::Pinned);
}

cudaError_t cudaFree(void *Pointer) {
  return !Pointer || Machine::get().release(Pointer)
             ? cudaSuccess
             : fail(cudaErrorInvalidValue);
}

cudaError_t cudaGetSymbolAddress(void **Address, const void *Shadow) {
  *Address = variableFor(Shadow);
  Machine::get().declare(*Address, symbols().at(Shadow).second, Memory::Device);
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void *To, const void *From, size_t Size,
                       cudaMemcpyKind) {
  return now([=] { std::memcpy(To, From, Size); });
}

cudaError_t cudaMemcpyAsync(void *To, const void *From, size_t Size,
                            cudaMemcpyKind, cudaStream_t Stream) {
  Machine::get().enqueue(Stream, [=] { std::memcpy(To, From, Size); });
  return cudaSuccess;
}

cudaError_t cudaMemcpy2D(void *To, size_t ToPitch, const void *From,
                         size_t FromPitch, size_t Width, size_t Height,
                         cudaMemcpyKind) {
  return now([=] {
    for (size_t Row = 0; Row < Height; ++Row)
      std::memcpy(static_cast<char *>(To) + Row * ToPitch,
                  static_cast<const char *>(From) + Row * FromPitch, Width);
  });
}

cudaError_t cudaMemcpyToSymbol(const void *Shadow, const void *From,
                               size_t Size, size_t Offset, cudaMemcpyKind) {
  return now([=] { std::memcpy(variableFor(Shadow) + Offset, From, Size); });
}

cudaError_t cudaMemcpyFromSymbol(void *To, const void *Shadow, size_t Size,
                                 size_t Offset, cudaMemcpyKind) {
  return now([=] { std::memcpy(To, variableFor(Shadow) + Offset, Size); });
}

cudaError_t cudaMemset(void *To, int Value, size_t Size) {
  return now([=] { std::memset(To, Value, Size); });
}

} // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
