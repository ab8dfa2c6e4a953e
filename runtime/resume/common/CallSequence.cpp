#include "resume/common/CallSequence.h"

#include "resume/common/Session.h"

namespace cuint {

void CallSequence::note(const StepDetails &Next) {
  if (!Run.State.isProtected())
    return;
  DivergenceChecker &Steps = Run.Resume.steps();
  // Only one thread may launch, so launches have an order.
  if (Threads.HasManyLaunchers || (Next.Call.Kind != StepKind::Launch &&
                                   std::this_thread::get_id() != Threads.Main))
    Steps.noteUnordered(Next);
  else if (!Run.Resume.fitsRedo([&] { Steps.note(Next); }))
    Steps.note(Next);
}

void CallSequence::describeCopy(Call &Made) {
  CopyDetails &Copy = *Made.Copy;
  const Transfer &Shape = Copy.Shape;
  const auto [To, From] = Copy.Ends;
  DeviceSet &Devices = Run.Devices;
  if (Copy.When == Timing::InStreamOrder &&
      (Devices.captures() != 0 || !Copy.IsSettled))
    Copy.When = Timing::Later;
  Made.Form = formOf(Shape, Copy.Ends, Devices.addresses());
  if (isOnHost(To))
    return;
  if (!Copy.ScansEarly && isOnHost(From) && Copy.When != Timing::Later)
    Copy.Scan = SourceScan(Shape, Devices.pointers().lowestOfNote());
  const StepDetails Next = eventFor(Shape, Copy.Ends, Copy.When,
                                    Copy.Scan.content(), Devices.addresses());
  Copy.Content = Next.Exact;
  Made.Inputs = isLateUpload(Copy) ? Digest{} : Next.Exact;
  if (!Shape.IsPeerCopy && To != Side::Array && From != Side::Array)
    Made.Change = Next;
  if (From == Side::Device && !Arena::contains(startOf(Shape.From)))
    Devices.pointers().noteCopyFromVariable();
  if (isOnHost(From) && To != Side::Array && endOfLowMemory() != 0)
    forEachRow(Shape, [&Low = Devices.lowPointers(), &Shape](uint64_t Target,
                                                             uint64_t Source) {
      Low.noteUpload({pointerTo<char>(Source), Shape.RowBytes}, Target);
    });
}

void CallSequence::count(Call &Made, cudaError_t Result) {
  if (Made.Copy && Result == cudaSuccess)
    describeCopy(Made);
  if (Made.Change)
    note(*Made.Change);
  if (Result != cudaSuccess && journalsFailure(Made.Kind))
    Made = {CallKind::Failed};
  if (Made.Kind != CallKind::Uncounted && Run.Inputs.isOwner()) {
    if (DeviceState *const Used =
            Made.Slot ? Run.Devices.inSlot(*Made.Slot) : nullptr)
      Used->IsCounted = true;
    Reached.Form =
        digestOfAll(Reached.Form.Low, Reached.Form.High, Made.Kind,
                    Made.Slot.value_or(0), Made.Form.Low, Made.Form.High);
    Reached.Inputs = chain(Reached.Inputs, Made.Inputs);
    Run.Inputs.advance(++Reached.Calls);
  }
  if (Made.Kind == CallKind::Launch) {
    ++Reached.Launches;
    HasBegun.store(true, std::memory_order_release);
  }
}

} // namespace cuint
