// Job's members that copy and fill memory.
#include "job/Job.h"

#include <utility>

namespace cuint {
namespace {

/// The most host memory for asynchronous copies that are yet to be journaled.
constexpr uint64_t MaxPendingBytes = 256 << 20;
/// From this size on, a pass on the GPU takes under 1% of a copy's time.
constexpr uint64_t LargeCopy = 16 << 20;

bool isDownload(const Route &Ends) {
  return isOnHost(Ends.To) && Ends.From == Side::Device;
}

/// Whether its host end is read or written after the call has returned.
bool isLate(Side HostEnd, Timing When) {
  return HostEnd == Side::Pinned && When != Timing::Now;
}

bool isLateUpload(const Route &Ends, Timing When) {
  return !isOnHost(Ends.To) && isLate(Ends.From, When);
}

RealCall waitFor(CUstream Stream) {
  // The two kinds of error have the same values.
  return [Stream] {
    return static_cast<cudaError_t>(driver().StreamSynchronize(Stream));
  };
}

} // namespace

void Job::resolve(DeviceState &Here, Transfer &Shape) {
  for (Place *End : {&Shape.To, &Shape.From}) {
    if (End->Kind == PlaceKind::Symbol)
      End->Base = pointerTo(Symbols.deviceAddress(Here.Gpu.slot(), End->Base));
    if (End->Kind != PlaceKind::Array)
      continue;
    const auto Found = Arrays.find(End->Base);
    const ArrayEntry Array =
        Found == Arrays.end() ? ArrayEntry{} : Found->second;
    End->Base = pointerTo(Array.Serial);
    if (std::exchange(Shape.InElements, false))
      Shape.RowBytes *= Array.ElementSize;
  }
}

// Unlike cudaMalloc's memory, the arena's is closed to other devices' copies.
void Job::allowCopyBetweenDevices(const Transfer &Shape) {
  DeviceState *const To = Devices.holding(startOf(Shape.To));
  DeviceState *const From = Devices.holding(startOf(Shape.From));
  if (!To || !From || To == From)
    return;
  try {
    To->Gpu.arena().shareWith(From->Gpu.ordinal());
    From->Gpu.arena().shareWith(To->Gpu.ordinal());
  } catch (const Failure &Error) {
    debug(Error.what());
  }
}

Job::Uploaded Job::countTransfer(DeviceState &Here, const Transfer &Shape,
                                 const Route &Ends, Timing When,
                                 std::optional<SourceScan> Made) {
  AddressSpace &Addresses = Devices.addresses();
  Uploaded Source;
  if (!isOnHost(Ends.To)) {
    if (Made)
      Source.Scan = std::move(*Made);
    else if (isOnHost(Ends.From) && When != Timing::Later)
      Source.Scan = SourceScan(Shape, Devices.watch().lowestOfNote());
    const StepDetails Next =
        eventFor(Shape, Ends, When, Source.Scan.content(), Addresses);
    Source.Content = Next.Exact;
    if (!Shape.IsPeerCopy && Ends.To != Side::Array && Ends.From != Side::Array)
      note(Next);
    if (Ends.From == Side::Device && !Arena::contains(startOf(Shape.From)))
      Devices.watch().noteCopyFromVariable();
    if (isOnHost(Ends.From) && Ends.To != Side::Array && endOfLowMemory() != 0)
      forEachRow(Shape, [&](uint64_t To, uint64_t From) {
        Low.noteUpload({pointerTo<char>(From), Shape.RowBytes}, To);
      });
  }
  count(&Here, CallKind::Transfer, formOf(Shape, Ends, Addresses),
        isLateUpload(Ends, When) ? Digest{} : Source.Content);
  return Source;
}

DeviceState *Job::ownerOfLarge(const Transfer &Shape, const Place &End,
                               Timing When) {
  return When == Timing::Now && Shape.RowBytes >= LargeCopy &&
                 sizeOf(Shape) == Shape.RowBytes && !Devices.hasBlockingWork()
             ? Devices.holding(startOf(End))
             : nullptr;
}

std::optional<Range> Job::savedAllocationAround(const Range &Bytes) {
  const std::optional<Range> Whole = savedAllocationAt(Bytes.Start);
  return Whole && holds(*Whole, Bytes) ? Whole : std::nullopt;
}

bool Job::canScanEarly(const Transfer &Shape, const Route &Ends, Timing When) {
  if (!Record || !isOnHost(Ends.From) || Ends.To != Side::Device ||
      !ownerOfLarge(Shape, Shape.To, When))
    return false;
  const Range Source = extentOf(Shape, Shape.From);
  return savedAllocationAround(extentOf(Shape, Shape.To)) &&
         isReadable(Source.Start) &&
         isReadable(Source.Start + Source.Size - 1) &&
         !Record->mayWrite(Source);
}

DeviceState *Job::holderFor(const Transfer &Shape, const Route &Ends,
                            Timing When, CUstream Stream) {
  // A mark empties the journal, which then rarely reaches the disk.
  DeviceState *const Owner = Record && isDownload(Ends) && !programHasMarks()
                                 ? ownerOfLarge(Shape, Shape.From, When)
                                 : nullptr;
  if (!Owner || Devices.of(Stream) != Owner || Devices.areLinked())
    return nullptr;
  const ContextScope Scope(Owner->Gpu.context());
  return Owner->Pace.isIdleBut(Stream) ? Owner : nullptr;
}

// Most programs end soon after their large downloads, and no checkpoint ever
// needs those.
bool Job::holdDownload(DeviceState *Owner, const Transfer &Shape) {
  const Range Bytes = extentOf(Shape, Shape.From);
  if (!Owner)
    return false;
  Record->requireRoom(Bytes.Size);
  if (!Record->canHold(Bytes.Size))
    return false;
  const ContextScope Scope(Owner->Gpu.context());
  const SpareMemory::ScratchLease Copy = Owner->Memory.mayHoldAddresses(Bytes)
                                             ? nullptr
                                             : Owner->Tools.duplicate(Bytes);
  if (!Copy)
    return false;
  Record->hold(Reached, Bytes.Size, [=](const auto &Take) {
    const ContextScope Later(Owner->Gpu.context());
    std::vector<Range> Chunks;
    appendChunks({Copy->Start, Bytes.Size}, Chunks);
    for (const Range &Chunk : Chunks)
      Take(Owner->Tools.fetch(Chunk));
  });
  return true;
}

void Job::leaveToRerun(const Transfer &Shape, Timing When, CUstream Stream) {
  DeviceState *const Owner = ownerOfLarge(Shape, Shape.To, When);
  // The baseline will cover an earlier one, and a jump passes over a later one.
  if (!Owner || !hasBegun() || Loop.HasRestarted)
    return;
  const Range Bytes = extentOf(Shape, Shape.To);
  const std::optional<Range> Whole = savedAllocationAround(Bytes);
  if (!Whole)
    return;
  // The last bytes of a copy from pageable memory may still be on their way.
  check(driver().StreamSynchronize(Stream), "finish an upload");
  const ContextScope Scope(Owner->Gpu.context());
  Owner->Memory.noteUpload(Bytes, *Whole, Reached.Calls);
}

// A kernel after the checkpoint may follow a pointer in one of them.
void Job::examineHeldUploads() {
  Play->forEachHeldUpload([&](const Transfer &Made) {
    examineUpload(Made, false, Devices.watch());
  });
}

cudaError_t Job::replayTransfer(Hold &Held, DeviceState &Here,
                                const Transfer &Shape, const Route &Ends,
                                Timing When, CUstream Stream,
                                const RealCall &Real) {
  if (const std::optional<cudaError_t> Error = failAgain(Held, Real))
    return *Error;
  if (!Shape.To.Base || (!Shape.From.Base && !Shape.FillByte))
    throw Refusal{"a copy has a null pointer, which it did not have before"};
  const bool IsReal =
      !isDownload(Ends) && (Ends.To != Side::Device || !isSkipping() ||
                            Play->repeatsUpload(Reached.Calls + 1));
  if (const cudaError_t Result = IsReal ? forward(Held, Real) : cudaSuccess)
    throw Refusal{"a copy fails with error " + std::to_string(Result) +
                  ", which it did not before"};

  // Only host callbacks take time now. The copy must keep its place among them.
  keepOrder(Stream);
  const bool HasHostEnd = isOnHost(Ends.To) || isOnHost(Ends.From);
  const bool Blocks =
      HasHostEnd && (When == Timing::Now || Ends.To == Side::Pageable);
  const bool HasWaiters = Devices.hasBlockingWork();
  if (HasWaiters ? Blocks : IsReal)
    forward(Held, waitFor(Stream));
  auto *const Behind =
      HasWaiters && !Blocks &&
              driver().StreamQuery(Stream) == CUDA_ERROR_NOT_READY
          ? Stream
          : nullptr;

  const bool IsSettled = !Behind || !isLateUpload(Ends, When);
  const Uploaded Source =
      countTransfer(Here, Shape, Ends, IsSettled ? When : Timing::Later);
  whileClosed([&] {
    examineHeldUploads();
    if (isDownload(Ends))
      Play->download(Reached, Shape, Behind);
    else if (isLateUpload(Ends, When))
      Play->upload(Shape, Behind);
    if (IsSettled && !isOnHost(Ends.To) && isOnHost(Ends.From))
      examineUpload(Shape, false, Devices.watch(), Source.Scan);
  });
  if (Behind)
    addWaiter(Stream, nullptr);
  return cudaSuccess;
}

void Job::recordTransfer(Hold &Held, const Transfer &Shape, const Route &Ends,
                         Timing When, CUstream Stream, const Uploaded &Source) {
  // False if the program has turned open meanwhile.
  const auto Finish = [&] {
    if (forward(Held, waitFor(Stream)) != cudaSuccess)
      throw NotReplayable("the GPU has faulted");
    return Record != nullptr;
  };
  const bool HasWaiters = Devices.hasBlockingWork();
  const bool HasRoom =
      HasWaiters || Record->pendingBytes() + sizeOf(Shape) <= MaxPendingBytes;
  if (isDownload(Ends)) {
    Record->requireRoom(sizeOf(Shape));
    const bool IsLate = isLate(Ends.To, When);
    DeviceState *const Owner = IsLate ? Devices.of(Stream) : nullptr;
    if (Owner && (HasRoom || fitsShadow(Shape)) &&
        Record->download(Reached, Shape, Stream, Owner->Mail))
      return;
    if (IsLate && HasWaiters)
      Record->download(Reached, Shape, Stream);
    else if (When == Timing::Now || Finish())
      Record->download(Reached, Shape, nullptr);
  } else if (isOnHost(Ends.To)) {
    // The next upload may read what this writes.
    if (When != Timing::Now && HasWaiters)
      throw NotReplayable(
          "it fills host memory asynchronously behind work that may "
          "be waiting for the host");
    if (When != Timing::Now)
      Finish();
  } else if (!isOnHost(Ends.From)) {
    return;
  } else if (!isLateUpload(Ends, When)) {
    if (Ends.To == Side::Device)
      leaveToRerun(Shape, When, Stream);
    if (examineUpload(Shape, false, Devices.watch(), Source.Scan) &&
        !canSetAsideAddresses(Shape) && !addressesStayPut())
      warnOnce("an upload of over 1 MiB, or of several rows, holds addresses "
               "that differ from run to run, so a rerun will be refused; run "
               "the job under 'setarch -R'");
  } else if (When != Timing::Later) {
    examineUpload(Shape, true, Devices.watch(), Source.Scan);
    Record->upload(Source.Content);
  } else if (HasRoom) {
    Record->upload(Shape, Stream);
  } else if (Finish()) {
    examineUpload(Shape, true, Devices.watch());
    Record->upload(SourceScan(Shape).content());
  }
}

cudaError_t Job::transfer(Transfer Shape, Timing When, CUstream Stream,
                          const RealCall &Real) {
  if (sizeOf(Shape) == 0)
    return Real();
  return inSequence(
      {Stream, {startOf(Shape.To), startOf(Shape.From)}, When != Timing::Now},
      Real, [&](Hold &Held, DeviceState &Here) {
        resolve(Here, Shape);
        const Route Ends = routeOf(Shape, Devices.addresses());
        HasWaited |= When == Timing::Now;
        if (Ends.To == Side::Array && Loop.Count != 0)
          noteHiddenState("it writes a CUDA array after its first mark");
        if (Devices.size() > 1) {
          Devices.noteWrite(startOf(Shape.To), Stream);
          if (!Shape.IsPeerCopy)
            allowCopyBetweenDevices(Shape);
        }
        if (Play && Ends.To != Side::Foreign && Ends.From != Side::Foreign)
          return replayTransfer(Held, Here, Shape, Ends, When, Stream, Real);
        if (const std::optional<cudaError_t> Error = failAgain(Held, Real))
          return *Error;

        checkHiddenOrder(Stream, !isOnHost(Ends.To),
                         isLate(Ends.To, When) || isLate(Ends.From, When));
        // Whether nothing that is queued can change the source any more.
        const bool IsSettled = !Record || !isLateUpload(Ends, When) ||
                               (!Devices.hasBlockingWork() &&
                                !Record->mayWrite(extentOf(Shape, Shape.From)));
        DeviceState *const Holder = holderFor(Shape, Ends, When, Stream);
        cudaError_t Result = cudaSuccess;
        const auto Copy = [&] { Result = forward(Held, Real); };
        std::optional<SourceScan> Scan;
        if (canScanEarly(Shape, Ends, When))
          Scan.emplace(Shape, Devices.watch().lowestOfNote(), Copy);
        else
          Copy();
        if (Result != cudaSuccess)
          return failed(Result);
        if (Ends.To == Side::Foreign || Ends.From == Side::Foreign)
          becomeOpen(
              "it copies with device memory that checkpoints do not hold");
        if (Ends.To == Side::Array && Ends.From == Side::Device && hasBegun())
          becomeOpen("it copies what kernels have computed into a CUDA array");
        if (When == Timing::InStreamOrder && (Captures != 0 || !IsSettled))
          When = Timing::Later;
        const Uploaded Source =
            countTransfer(Here, Shape, Ends, When, std::move(Scan));
        whileClosed([&] {
          if (!holdDownload(Holder, Shape))
            recordTransfer(Held, Shape, Ends, When, Stream, Source);
          if (const char *Obstacle = Devices.watch().obstacle())
            throw NotReplayable(Obstacle);
          if (When != Timing::Now)
            Here.Pace.queued(Stream, {});
        });
        return cudaSuccess;
      });
}

} // namespace cuint
