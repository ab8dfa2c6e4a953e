#include "launch/InterruptibleLaunch.h"

#include "cuda/Real.h"
#include "support/Trace.h"

namespace cuint {
namespace {

std::string siteOf(const ExaminedLaunch &Next) {
  if (Next.Site)
    return Next.Site->SourceFile +
           (":" + std::to_string(Next.Site->SourceLine));
  if (Next.Code->FromLibrary)
    return "of a library";
  return Next.Code->Site.empty() ? "gated by hand" : Next.Code->Site;
}

} // namespace

InterruptibleLaunch::InterruptibleLaunch(DeviceState &Target,
                                         GateControl &Control,
                                         const ExaminedLaunch &Next,
                                         std::vector<CUdeviceptr> Addresses,
                                         uint64_t Number)
    : Owner(Target), Gate(Control),
      Again{Next.Code, Next.Call, std::move(Addresses)},
      Saved{Number,
            {Next.Code->Name, siteOf(Next), Next.Launch, Next.Values.Digests,
             blockCount(Next.Call), 0}},
      MakeFinder([&Target] { return ForeignAddresses(Target.Gpu, false); }) {
  void *const *Value = Next.Call.Arguments;
  for (const ParameterLayout &Layout : Next.Code->Parameters)
    if (Value)
      Again.Arguments.emplace_back(static_cast<const char *>(*Value++),
                                   Layout.size());
  Gate.prepare(*Again.Code, Again.Shape);
}

void InterruptibleLaunch::arm(CUstream Stream) {
  const Traced Span("arm the gate");
  Gate.arm(Again.Gates);
  Gate.beginRound();
  Begin = recordEvent(Stream, CU_EVENT_DEFAULT);
}

void InterruptibleLaunch::noteStart(CUstream Stream) {
  Times.RoundBegan = Clock::now();
  End = recordEvent(Stream, CU_EVENT_DEFAULT);
  Current = Stage::Running;
}

void InterruptibleLaunch::restore(const Generation &From, size_t &Next,
                                  const LaunchProgress &Progress) {
  Saved.Progress.BlocksDone = Gate.restore(Owner.Tools, From, Next, Progress);
  HadEarlierRound = true;
  Times.OnGpu.reset();
  Current = Saved.Progress.BlocksDone == Saved.Progress.Blocks ? Stage::Finished
                                                               : Stage::Resting;
  Gate.arm(Again.Gates);
  Again.Stream = createStream(CU_STREAM_DEFAULT);
}

void InterruptibleLaunch::relaunch(bool KeepFlag) {
  const Traced Span("relaunch");
  std::vector<void *> Arguments;
  Arguments.reserve(Again.Arguments.size());
  for (std::string &Value : Again.Arguments)
    Arguments.push_back(Value.data());
  Gate.beginRound(KeepFlag);
  IsFlagRaised = KeepFlag;
  auto *const Stream = Again.Stream.get();
  Begin = recordEvent(Stream, CU_EVENT_DEFAULT);
  if (const cudaError_t Result = real::cudaLaunchKernel(
          Again.Code->Stub, Again.Shape.Grid, Again.Shape.Block,
          Arguments.data(), Again.Shape.SharedBytes, Stream))
    throw Failure(cudaGetErrorString(Result));
  noteStart(Stream);
  for (CUevent Event : Followers)
    check(driver().EventRecord(Event, Stream), "record an event");
}

void InterruptibleLaunch::interrupt() {
  Gate.raiseFlag(HasTrueMask);
  IsFlagRaised = true;
  // There is time for this while the grid drains.
  if (!Again.Stream)
    Again.Stream = createStream(CU_STREAM_DEFAULT);
}

void InterruptibleLaunch::cancel() {
  HasTrueMask = false;
  interrupt();
}

void InterruptibleLaunch::endRound() {
  check(driver().EventQuery(End.get()), "wait for the kernel");
  Times.EarlierRounds = runTime();
  if (Times.OnGpu)
    *Times.OnGpu += timeBetween(Begin.get(), End.get()).value_or(Duration());
  Current = Stage::Finished;
  LaunchProgress &Progress = Saved.Progress;
  Progress.BlocksDone = Progress.Blocks;
  if (!HasTrueMask || !(IsFlagRaised || HadEarlierRound))
    return;
  // Without a gate the whole grid has run, and the mask shows nothing of it.
  if (HasTrueMask = Gate.gateWasPassed(); !HasTrueMask && HadEarlierRound)
    throw Failure("it was compiled without its gate");
  if (!HasTrueMask)
    return warn(inQuotes(Progress.Kernel) +
                " runs unprotected: it was compiled without its gate");
  HadEarlierRound = true;
  if (IsFlagRaised)
    Progress.BlocksDone = Gate.endRound(Owner.Tools);
  if (Progress.BlocksDone != Progress.Blocks)
    Current = Stage::Resting;
}

const InterruptedLaunch &InterruptibleLaunch::save(BlobWriter &Out) {
  if (!HadEarlierRound && !Gate.gateWasPassed())
    throw NotReplayable("it was compiled without its gate");
  Gate.save(Owner.Tools, Out, Saved.Progress);
  return Saved;
}

Duration InterruptibleLaunch::runTime() const {
  return Times.EarlierRounds + (Current == Stage::Running
                                    ? Clock::now() - Times.RoundBegan
                                    : Duration());
}

} // namespace cuint
