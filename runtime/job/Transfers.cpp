#include "job/Calls.h"
#include "support/Algorithms.h"

#include <utility>

namespace cuint {
namespace {

/// Replaces symbols by their addresses, and arrays by their numbers.
Transfer resolved(Session &Run, DeviceState &Here,
                  Transfer Shape) CUINT_LOCKED {
  const auto &Arrays = Run.Devices.arrays().ByHandle;
  for (Place *End : {&Shape.To, &Shape.From}) {
    if (End->Kind == PlaceKind::Symbol)
      End->Base =
          pointerTo(Run.Kernels.deviceAddress(Here.Gpu.slot(), End->Base));
    if (End->Kind != PlaceKind::Array)
      continue;
    const ArrayTable::Entry Array = valueOr(Arrays, End->Base);
    End->Base = pointerTo(Array.Serial);
    if (std::exchange(Shape.InElements, false))
      Shape.RowBytes *= Array.ElementSize;
  }
  return Shape;
}

// Unlike cudaMalloc's memory, the arena's is closed to other devices' copies.
void allowCopyBetweenDevices(const DeviceSet &Devices, const Transfer &Shape) {
  DeviceState *const To = Devices.holding(startOf(Shape.To));
  DeviceState *const From = Devices.holding(startOf(Shape.From));
  if (To && From && To != From)
    bestEffort([&] {
      To->Gpu.arena().shareWith(From->Gpu.ordinal());
      From->Gpu.arena().shareWith(To->Gpu.ordinal());
    });
}

cudaError_t perform(Job &TheJob, CopyDetails &Copy,
                    const RealCall &Real) CUINT_LOCKED {
  Session &Run = TheJob.session();
  cudaError_t Result = cudaSuccess;
  const auto Make = [&]() CUINT_LOCKED { Result = Run.Barrier.forward(Real); };
  if (Copy.ScansEarly)
    Copy.Scan =
        SourceScan(Copy.Shape, Run.Devices.pointers().lowestOfNote(), Make);
  else
    Make();
  if (Result != cudaSuccess)
    return Result;
  const auto [To, From] = Copy.Ends;
  if (To == Side::Foreign || From == Side::Foreign)
    TheJob.ways().endReplay(
        "it copies with device memory that checkpoints do not hold");
  if (To == Side::Array && From == Side::Device && Run.Calls.hasBegun())
    TheJob.ways().endReplay(
        "it copies what kernels have computed into a CUDA array");
  return Result;
}

} // namespace

cudaError_t transfer(Job &TheJob, const Transfer &Shape, Timing When,
                     CUstream Stream, const RealCall &Real) {
  Session &Run = TheJob.session();
  if (sizeOf(Shape) == 0)
    return Run.Barrier.unlocked(Real);
  DeviceState *const Here = TheJob.admit(
      {Stream, {startOf(Shape.To), startOf(Shape.From)}, When != Timing::Now});
  if (!Here)
    return Run.Barrier.forward(Real);
  CopyDetails Copy{resolved(Run, *Here, Shape), {}, When};
  Copy.Ends = routeOf(Copy.Shape, Run.Devices.addresses());
  if (When == Timing::Now)
    Run.Launches.noteWait();
  if (Copy.Ends.To == Side::Array && TheJob.ways().marks().count() != 0)
    TheJob.ways().noteUnsavedState(
        "it writes a CUDA array after its first mark");
  if (Run.Devices.size() > 1) {
    Run.Devices.noteWrite(startOf(Copy.Shape.To), Stream);
    if (!Shape.IsPeerCopy)
      allowCopyBetweenDevices(Run.Devices, Copy.Shape);
  }
  Call Next{CallKind::Transfer, Here->Gpu.slot(), Stream};
  Next.Copy = &Copy;
  return TheJob.run(Next,
                    [&]() CUINT_LOCKED { return perform(TheJob, Copy, Real); });
}

} // namespace cuint
