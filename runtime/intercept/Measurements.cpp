// The calls that measure time and free memory.
#include "intercept/Wrap.h"

#include <cstring>

namespace cuint {
namespace {

/// Makes a call whose reply differs from run to run, and so is journaled.
Reply ask(Job &TheJob, CallKind Question,
          const std::function<Reply()> &Real) CUINT_LOCKED {
  Session &Run = TheJob.session();
  MarkedLoop &Marks = TheJob.ways().marks();
  Run.Barrier.admit();
  TheJob.ways().forward().arriveIfDue(true);
  // A thread that only watches is not in the sequence.
  if (!Run.State.isProtected() || !Run.Inputs.isOwner()) {
    HostInputs::noteUnjournaledSeed();
    return Real();
  }
  TheJob.open();
  TheJob.claimSequence();
  const bool IsAnswered = TheJob.ways().forward().isCatchingUp();
  Reply Given;
  Call Next{Question};
  Next.Answer = &Given;
  TheJob.run(Next, [&] {
    Given = Marks.keepIfInSetUp(Real());
    return cudaSuccess;
  });
  if (!IsAnswered)
    return Given;
  // A later checkpoint may be at a mark, and then needs it.
  Marks.keepIfInSetUp(Given);
  // Only CUDA can set the error that cudaGetLastError() will return.
  if (Given.Error != cudaSuccess && Given.Error != cudaErrorNotReady)
    Real();
  return Given;
}

cudaError_t elapsedTime(Job &TheJob, float *Time, CUevent Start, CUevent End,
                        const RealCall &Real) CUINT_LOCKED {
  if (!Time)
    return Real();
  const Reply Given = ask(TheJob, CallKind::ElapsedTime, [&]() CUINT_LOCKED {
    Reply Now{Real(), {}};
    if (Now.Error != cudaSuccess)
      return Now;
    if (const std::optional<Duration> Across =
            TheJob.session().Events.between(Start, End))
      *Time = std::chrono::duration<float, std::milli>(*Across).count();
    std::memcpy(Now.Values.data(), Time, sizeof *Time);
    return Now;
  });
  if (Given.Error == cudaSuccess)
    std::memcpy(Time, Given.Values.data(), sizeof *Time);
  return static_cast<cudaError_t>(Given.Error);
}

cudaError_t memoryInfo(Job &TheJob, size_t *Free, size_t *Total,
                       const RealCall &Real) CUINT_LOCKED {
  const DeviceSet &Devices = TheJob.session().Devices;
  const Reply Given = ask(TheJob, CallKind::MemoryInfo, [&]() CUINT_LOCKED {
    cudaError_t Result = cudaSuccess;
    const auto Ask = [&] { Result = Real(); };
    // The program can have what has been borrowed.
    uint64_t Borrowed = 0;
    if (DeviceState *const Here =
            Devices.hasLeases() ? Devices.current() : nullptr)
      Borrowed = Here->Gpu.spare().borrowedDuring(Ask);
    else
      Ask();
    const bool Gave = Result == cudaSuccess;
    return Reply{
        Result,
        {Gave && Free ? *Free + Borrowed : 0, Gave && Total ? *Total : 0}};
  });
  if (Given.Error == cudaSuccess && Free)
    *Free = Given.Values[0];
  if (Given.Error == cudaSuccess && Total)
    *Total = Given.Values[1];
  return static_cast<cudaError_t>(Given.Error);
}

} // namespace

CUINT_WRAP_CALL(cudaEventElapsedTime,
                (float *Time, cudaEvent_t Start, cudaEvent_t End),
                (Time, Start, End), elapsedTime(TheJob, Time, Start, End, Real))

CUINT_WRAP_CALL(cudaEventElapsedTime_v2,
                (float *Time, cudaEvent_t Start, cudaEvent_t End),
                (Time, Start, End), elapsedTime(TheJob, Time, Start, End, Real))

CUINT_WRAP_CALL(cudaMemGetInfo, (size_t *Free, size_t *Total), (Free, Total),
                memoryInfo(TheJob, Free, Total, Real))

} // namespace cuint
