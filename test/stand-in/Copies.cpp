// The CUDA runtime's copies, fills, arrays and textures.
#include "Machine.h"

#include <cstring>
#include <cuda_runtime_api.h>
#include <utility>

using cuint_stand_in::Machine;

namespace {

/// Stands for a synchronous call.
char NoStream;
const auto Now = reinterpret_cast<cudaStream_t>(&NoStream);

cudaError_t run(cudaStream_t Stream, bool Wait,
                const std::function<void()> &Task) {
  Machine &Stand = Machine::get();
  Stand.enqueue(Stream == Now ? nullptr : Stream, Task);
  return static_cast<cudaError_t>(cuint_stand_in::report(
      Wait || Stream == Now
          ? Stand.synchronise(Stream == Now ? nullptr : Stream)
          : 0));
}

bool isPageable(const void *Pointer) {
  return Machine::get().kindOf(Pointer) == cuint_stand_in::Memory::Host;
}

cudaError_t copy(void *To, size_t ToPitch, const void *From, size_t FromPitch,
                 size_t Width, size_t Height, cudaStream_t Stream) {
  if (!To || !From || Width > ToPitch || Width > FromPitch)
    return static_cast<cudaError_t>(
        cuint_stand_in::report(cudaErrorInvalidValue));
  // Pageable memory is read at the call, and written before it returns.
  const auto *Source = static_cast<const char *>(From);
  const auto Staged = isPageable(From) && Stream != Now
                          ? std::make_shared<std::string>(
                                Source, (Height - 1) * FromPitch + Width)
                          : nullptr;
  return run(Stream, isPageable(To), [=] {
    // memcpy stores a lone word twice, which a host that watches it can see.
    if (uint64_t Word = 0; !Staged && Height == 1 && Width == sizeof Word) {
      std::memcpy(&Word, Source, sizeof Word);
      std::memcpy(To, &Word, sizeof Word);
      return;
    }
    for (size_t Row = 0; Row < Height; ++Row)
      std::memcpy(static_cast<char *>(To) + Row * ToPitch,
                  (Staged ? Staged->data() : Source) + Row * FromPitch, Width);
  });
}

cudaError_t copy(void *To, const void *From, size_t Size, cudaStream_t Stream) {
  return copy(To, Size, From, Size, Size, 1, Stream);
}

char *sliceOf(const cudaPitchedPtr &Volume, const cudaPos &At, size_t Slice) {
  return static_cast<char *>(Volume.ptr) + At.x +
         (At.y + (At.z + Slice) * Volume.ysize) * Volume.pitch;
}

cuint_stand_in::Texture &arrayOf(cudaArray_t Array) {
  return *reinterpret_cast<cuint_stand_in::Texture *>(Array);
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's
extern "C" {

cudaError_t cudaMemcpy(void *To, const void *From, size_t Size,
                       cudaMemcpyKind) {
  return copy(To, From, Size, Now);
}

cudaError_t cudaMemcpyAsync(void *To, const void *From, size_t Size,
                            cudaMemcpyKind, cudaStream_t Stream) {
  return copy(To, From, Size, Stream);
}

cudaError_t cudaMemcpyPeer(void *To, int, const void *From, int FromDevice,
                           size_t Size) {
  cuint_stand_in::Device *const Before = std::exchange(
      cuint_stand_in::currentDevice(), &Machine::get().device(FromDevice));
  Machine::get().synchronise();
  cuint_stand_in::currentDevice() = Before;
  return copy(To, From, Size, Now);
}

cudaError_t cudaMemcpy2D(void *To, size_t ToPitch, const void *From,
                         size_t FromPitch, size_t Width, size_t Height,
                         cudaMemcpyKind) {
  return copy(To, ToPitch, From, FromPitch, Width, Height, Now);
}

cudaError_t cudaMemcpy2DAsync(void *To, size_t ToPitch, const void *From,
                              size_t FromPitch, size_t Width, size_t Height,
                              cudaMemcpyKind, cudaStream_t Stream) {
  return copy(To, ToPitch, From, FromPitch, Width, Height, Stream);
}

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms *Copy,
                              cudaStream_t Stream) {
  for (size_t Slice = 0; Slice < Copy->extent.depth; ++Slice)
    copy(sliceOf(Copy->dstPtr, Copy->dstPos, Slice), Copy->dstPtr.pitch,
         sliceOf(Copy->srcPtr, Copy->srcPos, Slice), Copy->srcPtr.pitch,
         Copy->extent.width, Copy->extent.height, Stream);
  return cudaSuccess;
}

cudaError_t cudaMemcpyToSymbol(const void *Shadow, const void *From,
                               size_t Size, size_t Offset, cudaMemcpyKind) {
  return copy(cuint_stand_in::variableFor(Shadow) + Offset, From, Size, Now);
}

cudaError_t cudaMemcpyFromSymbol(void *To, const void *Shadow, size_t Size,
                                 size_t Offset, cudaMemcpyKind) {
  return copy(To, cuint_stand_in::variableFor(Shadow) + Offset, Size, Now);
}

cudaError_t cudaMemset(void *To, int Value, size_t Size) {
  return run(Now, true, [=] { std::memset(To, Value, Size); });
}

cudaError_t cudaMemsetAsync(void *To, int Value, size_t Size,
                            cudaStream_t Stream) {
  return run(Stream, false, [=] { std::memset(To, Value, Size); });
}

cudaChannelFormatDesc cudaCreateChannelDesc(int X, int Y, int Z, int W,
                                            cudaChannelFormatKind Kind) {
  return {X, Y, Z, W, Kind};
}

// Arrays hold ints, and are never freed.
cudaError_t cudaMallocArray(cudaArray_t *Array, const cudaChannelFormatDesc *,
                            size_t Width, size_t Height, unsigned) {
  *Array = reinterpret_cast<cudaArray_t>(
      new cuint_stand_in::Texture{new int[Width * Height](), Width});
  return cudaSuccess;
}

cudaError_t cudaMemcpy2DToArray(cudaArray_t To, size_t, size_t,
                                const void *From, size_t Pitch, size_t Width,
                                size_t Height, cudaMemcpyKind) {
  return copy(const_cast<int *>(arrayOf(To).Values),
              arrayOf(To).Width * sizeof(int), From, Pitch, Width, Height, Now);
}

cudaError_t cudaCreateTextureObject(cudaTextureObject_t *Texture,
                                    const cudaResourceDesc *Resource,
                                    const cudaTextureDesc *,
                                    const cudaResourceViewDesc *) {
  static unsigned Count = 0;
  Machine::get().textures().at(Count) = arrayOf(Resource->res.array.array);
  *Texture = ++Count;
  return cudaSuccess;
}

} // extern "C"
// NOLINTEND(readability-identifier-naming)
