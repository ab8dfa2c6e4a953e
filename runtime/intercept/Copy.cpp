// The calls that copy and fill memory.
#include "intercept/Wrap.h"
#include "job/Calls.h"

namespace cuint {
namespace {

Place linear(const void *Base, size_t RowPitch = 0) {
  return {Base, 0, PlaceKind::Pointer, RowPitch, 0};
}

Place symbol(const void *Shadow, size_t Offset) {
  return {Shadow, Offset, PlaceKind::Symbol, 0, 0};
}

Place inArray(cudaArray_const_t Array, const cudaPos &At) {
  return {Array, digestOfAll(At.x, At.y, At.z).Low, PlaceKind::Array, 0, 0};
}

Place pitched(const cudaPitchedPtr &Base, const cudaPos &At = {}) {
  const uint64_t SlicePitch = Base.pitch * Base.ysize;
  return {Base.ptr, At.x + At.y * Base.pitch + At.z * SlicePitch,
          PlaceKind::Pointer, Base.pitch, SlicePitch};
}

Transfer copy(const Place &To, const Place &From, size_t Width,
              size_t Height = 1, size_t Depth = 1) {
  return {To, From, Width, Height, Depth, std::nullopt};
}

Transfer fill(const Place &To, int Value, size_t Width, size_t Height = 1,
              size_t Depth = 1) {
  return {To, {}, Width, Height, Depth, static_cast<uint8_t>(Value)};
}

template <typename Parameters> Transfer copy3D(const Parameters *Copy) {
  if (!Copy)
    return copy({}, {}, 0);
  Transfer Shape =
      copy(Copy->dstArray ? inArray(Copy->dstArray, Copy->dstPos)
                          : pitched(Copy->dstPtr, Copy->dstPos),
           Copy->srcArray ? inArray(Copy->srcArray, Copy->srcPos)
                          : pitched(Copy->srcPtr, Copy->srcPos),
           Copy->extent.width, Copy->extent.height, Copy->extent.depth);
  Shape.InElements = Copy->srcArray || Copy->dstArray;
  return Shape;
}

Transfer betweenPeers(Transfer Shape) {
  Shape.IsPeerCopy = true;
  return Shape;
}

} // namespace

#define CUINT_WITH_STREAM(...) (__VA_ARGS__, cudaStream_t Stream)
#define CUINT_AND_STREAM(...) (__VA_ARGS__, Stream)

/// Defines Name and its asynchronous twin.
// NOLINTBEGIN(bugprone-macro-parentheses): these are lists
#define CUINT_WRAP_TRANSFER(Name, Parameters, Values, Shape)                   \
  CUINT_WRAP(Name, _ptds, Parameters, Values,                                  \
             transfer(TheJob, Shape, Timing::Now, DefaultStream, Real))        \
  CUINT_WRAP(Name##Async, _ptsz, CUINT_WITH_STREAM Parameters,                 \
             CUINT_AND_STREAM Values,                                          \
             transfer(TheJob, Shape, Timing::InStreamOrder,                    \
                      orDefault(Stream, DefaultStream), Real))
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

CUINT_WRAP_TRANSFER(cudaMemcpy3DPeer, (const cudaMemcpy3DPeerParms *Copy),
                    (Copy), betweenPeers(copy3D(Copy)))

CUINT_WRAP_CALL(cudaMemcpyPeer,
                (void *To, int ToDevice, const void *From, int FromDevice,
                 size_t Size),
                (To, ToDevice, From, FromDevice, Size),
                transfer(TheJob,
                         betweenPeers(copy(linear(To), linear(From), Size)),
                         Timing::Now, DefaultStream, Real))

CUINT_WRAP_CALL(cudaMemcpyPeerAsync,
                (void *To, int ToDevice, const void *From, int FromDevice,
                 size_t Size, cudaStream_t Stream),
                (To, ToDevice, From, FromDevice, Size, Stream),
                transfer(TheJob,
                         betweenPeers(copy(linear(To), linear(From), Size)),
                         Timing::InStreamOrder,
                         orDefault(Stream, DefaultStream), Real))

CUINT_WRAP_TRANSFER(cudaMemcpyToArray,
                    (cudaArray_t To, size_t X, size_t Y, const void *From,
                     size_t Size, cudaMemcpyKind Kind),
                    (To, X, Y, From, Size, Kind),
                    copy(inArray(To, {X, Y, 0}), linear(From), Size))

CUINT_WRAP_TRANSFER(cudaMemcpyFromArray,
                    (void *To, cudaArray_const_t From, size_t X, size_t Y,
                     size_t Size, cudaMemcpyKind Kind),
                    (To, From, X, Y, Size, Kind),
                    copy(linear(To), inArray(From, {X, Y, 0}), Size))

CUINT_WRAP_TRANSFER(cudaMemcpy2DToArray,
                    (cudaArray_t To, size_t X, size_t Y, const void *From,
                     size_t Pitch, size_t Width, size_t Height,
                     cudaMemcpyKind Kind),
                    (To, X, Y, From, Pitch, Width, Height, Kind),
                    copy(inArray(To, {X, Y, 0}), linear(From, Pitch), Width,
                         Height))

CUINT_WRAP_TRANSFER(cudaMemcpy2DFromArray,
                    (void *To, size_t Pitch, cudaArray_const_t From, size_t X,
                     size_t Y, size_t Width, size_t Height,
                     cudaMemcpyKind Kind),
                    (To, Pitch, From, X, Y, Width, Height, Kind),
                    copy(linear(To, Pitch), inArray(From, {X, Y, 0}), Width,
                         Height))

CUINT_WRAP(cudaMemcpyArrayToArray, _ptds,
           (cudaArray_t To, size_t ToX, size_t ToY, cudaArray_const_t From,
            size_t FromX, size_t FromY, size_t Size, cudaMemcpyKind Kind),
           (To, ToX, ToY, From, FromX, FromY, Size, Kind),
           transfer(TheJob,
                    copy(inArray(To, {ToX, ToY, 0}),
                         inArray(From, {FromX, FromY, 0}), Size),
                    Timing::Now, DefaultStream, Real))

CUINT_WRAP(cudaMemcpy2DArrayToArray, _ptds,
           (cudaArray_t To, size_t ToX, size_t ToY, cudaArray_const_t From,
            size_t FromX, size_t FromY, size_t Width, size_t Height,
            cudaMemcpyKind Kind),
           (To, ToX, ToY, From, FromX, FromY, Width, Height, Kind),
           transfer(TheJob,
                    copy(inArray(To, {ToX, ToY, 0}),
                         inArray(From, {FromX, FromY, 0}), Width, Height),
                    Timing::Now, DefaultStream, Real))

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
