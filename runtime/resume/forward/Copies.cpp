#include "resume/forward/Copies.h"

namespace cuint {
namespace {

/// The most host memory for asynchronous copies that are yet to be journaled.
constexpr uint64_t MaxPendingBytes = 256 << 20;
/// From this size on, a pass on the GPU takes under 1% of a copy's time.
constexpr uint64_t LargeCopy = 16 << 20;

/// Returns the GPU whose memory is at End, if the copy is complete on return
/// and so large that keeping its bytes off the disk is worth a pass on the GPU.
DeviceState *ownerOfLarge(const DeviceSet &Devices, const CopyDetails &Copy,
                          const Place &End) {
  return Copy.When == Timing::Now && Copy.Shape.RowBytes >= LargeCopy &&
                 sizeOf(Copy.Shape) == Copy.Shape.RowBytes &&
                 !Devices.hasBlockingWork()
             ? Devices.holding(startOf(End))
             : nullptr;
}

std::optional<Range> allocationAround(const DeviceSet &Devices,
                                      const Range &Bytes) {
  const std::optional<Range> Whole = Devices.savedAllocationAt(Bytes.Start);
  return Whole && holds(*Whole, Bytes) ? Whole : std::nullopt;
}

CUresult synchronise(Session &Run, CUstream Stream) CUINT_LOCKED {
  return Run.Barrier.forward(
      [&] { return driver().StreamSynchronize(Stream); });
}

/// Waits for Stream. Returns false if replay has ended meanwhile.
bool finish(Session &Run, CUstream Stream) CUINT_LOCKED {
  if (synchronise(Run, Stream) != CUDA_SUCCESS)
    throw NotReplayable("the GPU has faulted");
  return Run.State.isReplayable();
}

/// Whether a copy's bytes can wait in host memory until its stream gets to it.
bool canQueue(Session &Run, const Recorder &Record,
              const Transfer &Shape) CUINT_LOCKED {
  return Run.Devices.hasBlockingWork() ||
         Record.pendingBytes() + sizeOf(Shape) <= MaxPendingBytes;
}

/// Keeps a download in spare device memory, or returns false. Most programs end
/// soon after their large downloads, and no checkpoint ever needs those.
bool holdDownload(Session &Run, Recorder &Record,
                  PerDevice<ForwardDevice> &Devices, const CopyDetails &Copy) {
  DeviceState *const Owner = Copy.Holder;
  const Range Bytes = extentOf(Copy.Shape, Copy.Shape.From);
  if (!Owner || !Record.canHold(Bytes.Size))
    return false;
  const ContextScope Scope(Owner->Gpu.context());
  const SpareMemory::ScratchLease Held =
      Devices[Owner->Gpu.slot()]->Memory.mayHoldAddresses(Bytes)
          ? nullptr
          : Owner->Tools.duplicate(Bytes);
  if (!Held)
    return false;
  Record.hold(Run.Calls.position(), Bytes.Size, [=](const auto &Take) {
    const ContextScope Later(Owner->Gpu.context());
    std::vector<Range> Chunks;
    appendChunks({Held->Start, Bytes.Size}, Chunks);
    for (const Range &Chunk : Chunks)
      Take(Owner->Tools.fetch(Chunk));
  });
  return true;
}

void recordDownload(Session &Run, Recorder &Record,
                    PerDevice<ForwardDevice> &Devices,
                    const Call &Made) CUINT_LOCKED {
  const CopyDetails &Copy = *Made.Copy;
  const Position &At = Run.Calls.position();
  const bool IsLate = isLate(Copy.Ends.To, Copy.When);
  const bool HasBlockingWork = Run.Devices.hasBlockingWork();
  const DeviceState *const Owner =
      IsLate ? Run.Devices.of(Made.Stream) : nullptr;
  if (Owner && (canQueue(Run, Record, Copy.Shape) || fitsShadow(Copy.Shape)) &&
      Record.download(At, Copy.Shape, Made.Stream,
                      Devices[Owner->Gpu.slot()]->Shadows))
    return;
  if (IsLate && HasBlockingWork)
    Record.download(At, Copy.Shape, Made.Stream);
  else if (Copy.When == Timing::Now || finish(Run, Made.Stream))
    Record.download(At, Copy.Shape, nullptr);
}

void leaveToRerun(Session &Run, PerDevice<ForwardDevice> &Devices,
                  const Call &Made) CUINT_LOCKED {
  const Transfer &Shape = Made.Copy->Shape;
  const Range Bytes = extentOf(Shape, Shape.To);
  DeviceState *const Owner = ownerOfLarge(Run.Devices, *Made.Copy, Shape.To);
  const std::optional<Range> Whole =
      Owner ? allocationAround(Run.Devices, Bytes) : std::nullopt;
  if (!Whole)
    return;
  // The last bytes of a copy from pageable memory may still be on their way.
  check(driver().StreamSynchronize(Made.Stream), "finish an upload");
  const ContextScope Scope(Owner->Gpu.context());
  Devices[Owner->Gpu.slot()]->Memory.noteUpload(Bytes, *Whole,
                                                Run.Calls.position().Calls);
}

void recordUpload(Session &Run, Recorder &Record,
                  const Call &Made) CUINT_LOCKED {
  const CopyDetails &Copy = *Made.Copy;
  PointerScanner &Pointers = Run.Devices.pointers();
  if (!isLateUpload(Copy)) {
    if (examineUpload(Copy.Shape, false, Pointers, Copy.Scan) &&
        !canSetAsideAddresses(Copy.Shape) && !addressesStayPut())
      warn("an upload of over 1 MiB, or of several rows, holds addresses "
           "that differ from run to run, so a rerun will be refused; run "
           "the job under 'setarch -R'");
  } else if (Copy.When != Timing::Later) {
    examineUpload(Copy.Shape, true, Pointers, Copy.Scan);
    Record.upload(Copy.Content);
  } else if (canQueue(Run, Record, Copy.Shape)) {
    Record.upload(Copy.Shape, Made.Stream);
  } else if (finish(Run, Made.Stream)) {
    examineUpload(Copy.Shape, true, Pointers);
    Record.upload(SourceScan(Copy.Shape).content());
  }
}

} // namespace

void planCopy(Session &Run, Recorder &Record, Call &Next, bool MayHold) {
  CopyDetails &Copy = *Next.Copy;
  const Transfer &Shape = Copy.Shape;
  DeviceSet &Devices = Run.Devices;
  const Range Source = extentOf(Shape, Shape.From);
  Copy.IsSettled = !isLateUpload(Copy) ||
                   (!Devices.hasBlockingWork() && !Record.mayWrite(Source));
  Copy.ScansEarly = isOnHost(Copy.Ends.From) && Copy.Ends.To == Side::Device &&
                    ownerOfLarge(Devices, Copy, Shape.To) &&
                    allocationAround(Devices, extentOf(Shape, Shape.To)) &&
                    isReadable(Source.Start) &&
                    isReadable(Source.Start + Source.Size - 1) &&
                    !Record.mayWrite(Source);
  // A second copy gets the same bytes only if no other stream can write them.
  DeviceState *const Owner = MayHold && isDownload(Copy.Ends)
                                 ? ownerOfLarge(Devices, Copy, Shape.From)
                                 : nullptr;
  if (!Owner || Devices.of(Next.Stream) != Owner || Devices.areLinked())
    return;
  const ContextScope Scope(Owner->Gpu.context());
  if (Run.Launches.throttle(*Owner).isIdleBut(Next.Stream))
    Copy.Holder = Owner;
}

void recordCopy(Session &Run, Recorder &Record,
                PerDevice<ForwardDevice> &Devices, const Call &Made,
                bool MayLeave) {
  const CopyDetails &Copy = *Made.Copy;
  const auto [To, From] = Copy.Ends;
  if (isDownload(Copy.Ends)) {
    Record.requireRoom(sizeOf(Copy.Shape));
    if (!holdDownload(Run, Record, Devices, Copy))
      recordDownload(Run, Record, Devices, Made);
  } else if (isOnHost(To) && Copy.When != Timing::Now) {
    // The next upload may read what this writes.
    if (Run.Devices.hasBlockingWork())
      throw NotReplayable("it fills host memory asynchronously behind work "
                          "that may be waiting for the host");
    finish(Run, Made.Stream);
  } else if (!isOnHost(To) && isOnHost(From)) {
    if (MayLeave && To == Side::Device)
      leaveToRerun(Run, Devices, Made);
    recordUpload(Run, Record, Made);
  }
}

void keepOrder(Session &Run, CUstream Stream) {
  if (Run.Devices.hasBlockingWork())
    Run.Devices.addBlockingWork(Stream, nullptr, false);
}

void examineHeldUploads(Session &Run, Player &Play) {
  PointerScanner &Pointers = Run.Devices.pointers();
  Play.forEachHeldUpload(
      [&](const Transfer &Made) { examineUpload(Made, false, Pointers); });
}

void replayCopy(Session &Run, Player &Play, Call &Made, bool WasRun) {
  CopyDetails &Copy = *Made.Copy;
  const auto [To, From] = Copy.Ends;
  // Only host callbacks take time now. The copy must keep its place among them.
  keepOrder(Run, Made.Stream);
  const bool Blocks = (isOnHost(To) || isOnHost(From)) &&
                      (Copy.When == Timing::Now || To == Side::Pageable);
  const bool HasCallbacks = Run.Devices.hasBlockingWork();
  if (HasCallbacks ? Blocks : WasRun)
    synchronise(Run, Made.Stream);
  auto *const Behind =
      HasCallbacks && !Blocks &&
              driver().StreamQuery(Made.Stream) == CUDA_ERROR_NOT_READY
          ? Made.Stream
          : nullptr;

  Copy.IsSettled = !Behind || !isLateUpload(Copy);
  Run.Calls.count(Made, cudaSuccess);
  examineHeldUploads(Run, Play);
  if (isDownload(Copy.Ends))
    Play.download(Run.Calls.position(), Copy.Shape, Behind);
  else if (isLateUpload(Copy))
    Play.upload(Copy.Shape, Behind);
  if (Copy.IsSettled && !isOnHost(To) && isOnHost(From))
    examineUpload(Copy.Shape, false, Run.Devices.pointers(), Copy.Scan);
  if (Behind)
    Run.Devices.addBlockingWork(Behind, nullptr, false);
}

} // namespace cuint
