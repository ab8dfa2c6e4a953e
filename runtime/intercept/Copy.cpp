// The calls that copy and fill memory.
#include "control/Job.h"
#include "intercept/Real.h"

namespace cuint {
namespace {

Place linear(const void *Base, size_t RowPitch = 0) {
  return {Base, 0, false, RowPitch, 0};
}

Place symbol(const void *Shadow, size_t Offset) {
  return {Shadow, Offset, true, 0, 0};
}

Place pitched(const cudaPitchedPtr &Base, const cudaPos &At = {}) {
  const uint64_t SlicePitch = Base.pitch * Base.ysize;
  return {Base.ptr, At.x + At.y * Base.pitch + At.z * SlicePitch, false,
          Base.pitch, SlicePitch};
}

Transfer copy(const Place &To, const Place &From, size_t Width,
              size_t Height = 1, size_t Depth = 1) {
  return {To, From, Width, Height, Depth, std::nullopt};
}

Transfer fill(const Place &To, int Value, size_t Width, size_t Height = 1,
              size_t Depth = 1) {
  return {To, {}, Width, Height, Depth, static_cast<uint8_t>(Value)};
}

Transfer copy3D(const cudaMemcpy3DParms *Copy) {
  // CUDA arrays are outside checkpoints, and so are copies with them.
  if (!Copy || Copy->srcArray || Copy->dstArray)
    return copy({}, {}, 0);
  return copy(pitched(Copy->dstPtr, Copy->dstPos),
              pitched(Copy->srcPtr, Copy->srcPos), Copy->extent.width,
              Copy->extent.height, Copy->extent.depth);
}

} // namespace

#define CUINT_WITH_STREAM(...) (__VA_ARGS__, cudaStream_t Stream)
#define CUINT_AND_STREAM(...) (__VA_ARGS__, Stream)

/// Defines Name and its asynchronous twin.
// NOLINTBEGIN(bugprone-macro-parentheses): these are lists
#define CUINT_WRAP_TRANSFER(Name, Parameters, Values, Shape)                   \
  CUINT_WRAP(Name, _ptds, Parameters, Values,                                  \
             TheJob->transfer(Shape, Timing::Now, Real))                       \
  CUINT_WRAP(Name##Async, _ptsz, CUINT_WITH_STREAM Parameters,                 \
             CUINT_AND_STREAM Values,                                          \
             TheJob->transfer(Shape, Timing::InStreamOrder, Real))
// NOLINTEND(bugprone-macro-parentheses)

CUINT_WRAP_TRANSFER(
    cudaMemcpy, (void *To, const void *From, size_t Size, cudaMemcpyKind Kind),
    (To, From, Size, Kind), copy(linear(To), linear(From), Size))

CUINT_WRAP_TRANSFER(cudaMemcpy2D,
                    (void *To, size_t ToPitch, const void *From,
                     size_t FromPitch, size_t Width, size_t Height,
                     cudaMemcpyKind Kind),
                    (To, ToPitch, From, FromPitch, Width, Height, Kind),
                    copy(linear(To, ToPitch), linear(From, FromPitch), Width,
                         Height))

CUINT_WRAP_TRANSFER(cudaMemcpy3D, (const cudaMemcpy3DParms *Copy), (Copy),
                    copy3D(Copy))

CUINT_WRAP_TRANSFER(cudaMemcpyToSymbol,
                    (const void *To, const void *From, size_t Size,
                     size_t Offset, cudaMemcpyKind Kind),
                    (To, From, Size, Offset, Kind),
                    copy(symbol(To, Offset), linear(From), Size))

CUINT_WRAP_TRANSFER(cudaMemcpyFromSymbol,
                    (void *To, const void *From, size_t Size, size_t Offset,
                     cudaMemcpyKind Kind),
                    (To, From, Size, Offset, Kind),
                    copy(linear(To), symbol(From, Offset), Size))

CUINT_WRAP_TRANSFER(cudaMemset, (void *To, int Value, size_t Size),
                    (To, Value, Size), fill(linear(To), Value, Size))

CUINT_WRAP_TRANSFER(cudaMemset2D,
                    (void *To, size_t Pitch, int Value, size_t Width,
                     size_t Height),
                    (To, Pitch, Value, Width, Height),
                    fill(linear(To, Pitch), Value, Width, Height))

CUINT_WRAP_TRANSFER(cudaMemset3D,
                    (cudaPitchedPtr To, int Value, cudaExtent Extent),
                    (To, Value, Extent),
                    fill(pitched(To), Value, Extent.width, Extent.height,
                         Extent.depth))

} // namespace cuint
