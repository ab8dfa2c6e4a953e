// The calls that order work, wait for it and ask about it.
#include "intercept/Wrap.h"

namespace cuint {
namespace {

cudaError_t waitUnlocked(Job &TheJob, const RealCall &Real) CUINT_LOCKED {
  const cudaError_t Result = TheJob.session().Barrier.unlocked(Real);
  TheJob.session().Launches.noteWait();
  TheJob.ways().forward().arriveIfDue(false);
  return Result;
}

/// Real waits for Event if that is given, else for Stream, else for the GPU.
cudaError_t synchronise(Job &TheJob, CUevent Event, CUstream Stream,
                        const RealCall &Real) CUINT_LOCKED {
  Session &Run = TheJob.session();
  const auto HoldsEventBack = [&](DeviceState &Each) CUINT_LOCKED {
    InterruptibleLaunch *const Launch = Run.Launches.on(&Each);
    return Launch && Launch->followers().count(Event) != 0 &&
           TheJob.isBusy(&Each);
  };
  Run.Barrier.pollWhile([&]() CUINT_LOCKED {
    return Event ? Run.Devices.find(HoldsEventBack) != nullptr
                 : TheJob.isBusy(Stream ? Run.Devices.of(Stream)
                                        : Run.Devices.current());
  });
  return waitUnlocked(TheJob, Real);
}

/// Real asks whether Event has been reached, or if that is null, Stream's end.
cudaError_t query(Job &TheJob, CUevent Event, CUstream Stream,
                  const RealCall &Real) CUINT_LOCKED {
  Session &Run = TheJob.session();
  Run.Barrier.admit();
  const bool IsJournaled = Run.State.isReplayable() &&
                           Run.Calls.position().Calls != 0 &&
                           Run.Inputs.isOwner();
  // A redo's work takes its time again, so old answers would be wrong.
  const std::optional<uint64_t> Before =
      IsJournaled && Run.Inputs.continuesJournal()
          ? Run.Inputs.recall(Readiness)
          : std::nullopt;
  if (Before == cudaErrorNotReady)
    return cudaErrorNotReady;
  if (Before == cudaSuccess) {
    // Callbacks may still be running this time.
    if (!TheJob.ways().forward().isCatchingUp() ||
        !Run.Devices.hasBlockingWork())
      return cudaSuccess;
    return waitUnlocked(TheJob, [&] {
      return Event ? real::cudaEventSynchronize(Event)
                   : real::cudaStreamSynchronize(Stream);
    });
  }
  // An event moves along with a relaunch, but a stream knows nothing of that.
  const InterruptibleLaunch *const Launch =
      Run.Launches.on(Event ? nullptr : Run.Devices.of(Stream));
  const bool IsBusy = Launch &&
                      Launch->stage() != InterruptibleLaunch::Stage::Prepared &&
                      TheJob.isBusy(&Launch->device());
  const cudaError_t Result = IsBusy ? cudaErrorNotReady : Real();
  if (IsJournaled && !Before)
    Run.Inputs.remember(Readiness, Result);
  return Result;
}

void forgetStream(Session &Run, CUstream Stream) CUINT_LOCKED {
  for (const auto &Each : Run.Devices) {
    Run.Launches.throttle(*Each).forget(Stream);
    Each->Pool.forget(Stream);
    Each->Blocking.forget(Stream);
  }
}

cudaError_t noteEvent(Job &TheJob, cudaError_t Result,
                      const CUevent *Event) CUINT_LOCKED {
  if (Result == cudaSuccess && programHasMarks() &&
      TheJob.ways().marks().count() == 0)
    TheJob.session().Events.createdInSetUp(*Event);
  return Result;
}

void unfollow(Session &Run, CUevent Event) CUINT_LOCKED {
  for (const auto &Each : Run.Devices)
    if (InterruptibleLaunch *const Launch = Run.Launches.on(Each.get()))
      Launch->followers().erase(Event);
}

cudaError_t recordEvent(Session &Run, CUevent Event, CUstream Stream,
                        const RealCall &Real) CUINT_LOCKED {
  Run.Barrier.awaitRunning();
  // A full queue makes this block, which must not keep other threads out.
  const cudaError_t Result = Run.Barrier.forward(Real);
  if (Result != cudaSuccess ||
      (!Run.State.isReplayable() && Run.Devices.size() == 0))
    return Result;
  unfollow(Run, Event);
  try {
    auto *const Context =
        Run.Devices.captures() == 0 ? contextOf(Stream) : nullptr;
    Run.Events.recorded(Event, Context);
    if (InterruptibleLaunch *const Launch =
            Run.Launches.on(Run.Devices.of(Context)))
      Launch->followers().insert(Event);
  } catch (const Failure &Error) {
    debug(Error.what());
  }
  return Result;
}

} // namespace

CUINT_WRAP_CALL(cudaDeviceSynchronize, (), (),
                synchronise(TheJob, nullptr, nullptr, Real))

CUINT_WRAP_CALL(cudaThreadSynchronize, (), (),
                synchronise(TheJob, nullptr, nullptr, Real))

CUINT_WRAP(cudaStreamSynchronize, _ptsz, (cudaStream_t Stream), (Stream),
           synchronise(TheJob, nullptr, orDefault(Stream, DefaultStream), Real))

CUINT_WRAP(cudaStreamQuery, _ptsz, (cudaStream_t Stream), (Stream),
           query(TheJob, nullptr, orDefault(Stream, DefaultStream), Real))

// An event behind a supervised launch may be reached early, when a checkpoint
// interrupts the launch.
CUINT_WRAP(cudaStreamWaitEvent, _ptsz,
           (cudaStream_t Stream, cudaEvent_t Event, unsigned Flags),
           (Stream, Event, Flags),
           Event ? synchronise(TheJob, Event, nullptr, Real) : Unlocked())

CUINT_WRAP_CALL(cudaStreamDestroy, (cudaStream_t Stream), (Stream),
                Stream ? forgetStream(TheJob.session(), Stream) : void(),
                Unlocked())

CUINT_WRAP_CALL(cudaEventCreate, (cudaEvent_t * Event), (Event),
                noteEvent(TheJob, Unlocked(), Event))

CUINT_WRAP_CALL(cudaEventCreateWithFlags, (cudaEvent_t * Event, unsigned Flags),
                (Event, Flags), noteEvent(TheJob, Unlocked(), Event))

CUINT_WRAP(cudaEventRecord, _ptsz, (cudaEvent_t Event, cudaStream_t Stream),
           (Event, Stream),
           recordEvent(TheJob.session(), Event,
                       orDefault(Stream, DefaultStream), Real))

CUINT_WRAP(cudaEventRecordWithFlags, _ptsz,
           (cudaEvent_t Event, cudaStream_t Stream, unsigned Flags),
           (Event, Stream, Flags),
           recordEvent(TheJob.session(), Event,
                       orDefault(Stream, DefaultStream), Real))

CUINT_WRAP_CALL(cudaEventSynchronize, (cudaEvent_t Event), (Event),
                Event ? synchronise(TheJob, Event, nullptr, Real) : Unlocked())

CUINT_WRAP_CALL(cudaEventQuery, (cudaEvent_t Event), (Event),
                Event ? query(TheJob, Event, nullptr, Real) : Unlocked())

CUINT_WRAP_CALL(cudaEventDestroy, (cudaEvent_t Event), (Event),
                TheJob.session().Events.destroyed(Event),
                unfollow(TheJob.session(), Event), Unlocked())

} // namespace cuint
