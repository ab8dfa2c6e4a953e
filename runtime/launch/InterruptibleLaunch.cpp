#include "launch/InterruptibleLaunch.h"

#include "cuda/Real.h"
#include "support/Trace.h"

namespace cuint {

InterruptibleLaunch::InterruptibleLaunch(Device &Target, GateControl &Control,
                                         const LaunchCall &Call,
                                         const Kernel &Code,
                                         std::vector<CUdeviceptr> Addresses,
                                         InterruptedLaunch Description)
    : Gpu(Target), Gate(Control), Launched(Code), Shape(shapeOf(Call)),
      Gates(std::move(Addresses)), Saved(std::move(Description)) {
  for (size_t Index = 0; Call.Arguments && Index < Code.Parameters.size();
       ++Index)
    Values.emplace_back(static_cast<const char *>(Call.Arguments[Index]),
                        Code.Parameters[Index].size());
}

InterruptibleLaunch::~InterruptibleLaunch() {
  const ContextScope Scope(Gpu.context());
  Gate.disarm();
}

void InterruptibleLaunch::arm(CUstream Stream) {
  const Traced Span("arm the gate");
  Gate.prepare(Launched, Shape);
  Gate.arm(Gates);
  Gate.beginRound();
  Begin = recordEvent(Stream, CU_EVENT_DEFAULT);
}

void InterruptibleLaunch::started(CUstream Stream) {
  End = recordEvent(Stream, CU_EVENT_DEFAULT);
}

void InterruptibleLaunch::restore(SnapshotTools &Tools, const Generation &From,
                                  size_t &Next,
                                  const LaunchProgress &Progress) {
  Gate.prepare(Launched, Shape);
  Saved.Progress.BlocksDone = Gate.restore(Tools, From, Next, Progress);
  Begun = true;
  if (Saved.Progress.BlocksDone == Saved.Progress.Blocks)
    throw Failure("its mask does not fit its description");
  Gate.arm(Gates);
  Own = createStream(CU_STREAM_DEFAULT);
}

void InterruptibleLaunch::relaunch(bool KeepFlag) {
  const Traced Span("relaunch");
  const ContextScope Scope(Gpu.context());
  std::vector<void *> Arguments;
  Arguments.reserve(Values.size());
  for (std::string &Value : Values)
    Arguments.push_back(Value.data());
  Gate.beginRound(KeepFlag);
  FlagRaised = KeepFlag;
  Resting = false;
  Begin.reset();
  if (const cudaError_t Result = real::cudaLaunchKernel(
          Launched.Stub, Shape.Grid, Shape.Block, Arguments.data(),
          Shape.SharedBytes, Own.get()))
    throw Failure(cudaGetErrorString(Result));
  started(Own.get());
  for (CUevent Event : Followers)
    check(driver().EventRecord(Event, Own.get()), "record an event");
}

void InterruptibleLaunch::interrupt() {
  const ContextScope Scope(Gpu.context());
  Gate.raiseFlag(!Cancelled);
  FlagRaised = true;
  // There is time for this while the grid drains.
  if (!Own)
    Own = createStream(CU_STREAM_DEFAULT);
}

void InterruptibleLaunch::attend(SnapshotTools &Tools) {
  const ContextScope Scope(Gpu.context());
  Gate.attend(Tools);
}

void InterruptibleLaunch::cancel() {
  Cancelled = true;
  interrupt();
  Begin.reset();
}

bool InterruptibleLaunch::isComplete(SnapshotTools &Tools) {
  const ContextScope Scope(Gpu.context());
  check(driver().EventQuery(End.get()), "wait for the kernel");
  if (Cancelled)
    return true;
  LaunchProgress &Progress = Saved.Progress;
  if ((FlagRaised || Begun) && !Gate.gateWasPassed()) {
    // The whole grid has run, and the mask shows nothing of it.
    if (Begun)
      throw Failure("it was compiled without its gate");
    warnOnce(inQuotes(Progress.Kernel) +
             " runs unprotected: it was compiled without its gate");
    return true;
  }
  Begun = true;
  Progress.BlocksDone = FlagRaised ? Gate.endRound(Tools) : Progress.Blocks;
  return Progress.BlocksDone == Progress.Blocks;
}

bool InterruptibleLaunch::mustGoOn(SnapshotTools &Tools) {
  const ContextScope Scope(Gpu.context());
  return Gate.mustGoOn(Tools, [&] { return ForeignAddresses(Gpu, false); });
}

void InterruptibleLaunch::save(SnapshotTools &Tools, BlobWriter &Out) {
  const ContextScope Scope(Gpu.context());
  Gate.save(Tools, Out, Saved.Progress);
}

std::optional<Duration> InterruptibleLaunch::work() const {
  return Begin ? timeBetween(Begin.get(), End.get()) : std::nullopt;
}

} // namespace cuint
