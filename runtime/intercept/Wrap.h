// How a wrapper of a CUDA function is defined. It has the job take the call,
// and makes the call itself if there is no job.
//
// To model another CUDA call:
//
// 1. Move its row from intercept/OtherCalls.def to intercept/Calls.def. The
//    link then expects a wrapper.
// 2. Define that with CUINT_WRAP, beside similar calls. A copy or a fill needs
//    only its Transfer, as in Copy.cpp.
// 3. For a new kind of call, add a CallKind. Then call Job::admit, fill in a
//    Call, and hand it to Job::run with the real call, as createResource in
//    Textures.cpp does. The Form must cover all that a rerun has to repeat, and
//    hold no address that moves. A new kind is made for real during a
//    fast-forward, when device memory is stale. If it reads that memory, it
//    must be skipped or answered in FastForward::beforeReplayed.
// 4. Give the stand-in the function, and resume through it in a scenario of
//    test/runtime/programs/Stepping.cu.
#ifndef CUINT_INTERCEPT_WRAP_H
#define CUINT_INTERCEPT_WRAP_H

#include "cuda/Real.h"
#include "job/Job.h"

#include <string_view>

namespace cuint {

// NOLINTBEGIN(bugprone-macro-parentheses): these declare names
/// Defines both forms of a CUINT_STREAM_CALL. The last argument is an
/// expression that runs with the job's mutex. It may use the parameters,
/// TheJob, DefaultStream, Real (which makes the program's call) and Unlocked
/// (which makes it without the mutex).
#define CUINT_WRAP(Name, Suffix, Parameters, Values, ...)                      \
  CUINT_WRAP_FORM(Name, cudaStreamLegacy, Parameters, Values, __VA_ARGS__)     \
  CUINT_WRAP_FORM(Name##Suffix, cudaStreamPerThread, Parameters, Values,       \
                  __VA_ARGS__)
/// The same for a CUINT_CALL.
#define CUINT_WRAP_CALL(Name, Parameters, Values, ...)                         \
  CUINT_WRAP_FORM(Name, cudaStreamLegacy, Parameters, Values, __VA_ARGS__)
#define CUINT_WRAP_FORM(Name, Default, Parameters, Values, ...)                \
  cudaError_t wrap::Name Parameters {                                          \
    const OutsideProgram Scope;                                                \
    const auto Real = [&] {                                                    \
      return isLinked(real::Name) ? real::Name Values : MissingFunction;       \
    };                                                                         \
    constexpr bool Launches = isLaunch(#Name);                                 \
    if (Launches && cuint::Callback::isRunning())                              \
      fatal(ExitStatus::BadSetting, "a snapshot's callback launches work");    \
    Job *const Active = Job::active();                                         \
    if (!Active)                                                               \
      return Real();                                                           \
    return Active->enter([&, &TheJob = *Active]() CUINT_LOCKED {               \
      [[maybe_unused]] auto *const DefaultStream = Default;                    \
      [[maybe_unused]] const auto Unlocked = [&]() CUINT_LOCKED {              \
        return TheJob.session().Barrier.unlocked(Real);                        \
      };                                                                       \
      return (__VA_ARGS__);                                                    \
    });                                                                        \
  }
// NOLINTEND(bugprone-macro-parentheses)

/// A snapshot's callback must not make these calls, since a gate may be armed.
constexpr bool isLaunch(std::string_view Name) {
  return Name.find("Launch") != std::string_view::npos;
}

inline cudaStream_t orDefault(cudaStream_t Stream, cudaStream_t Default) {
  return Stream ? Stream : Default;
}

/// Defined beside the wrappers of OtherCalls.def.
extern const bool WrapsOtherCalls;

} // namespace cuint

#endif // CUINT_INTERCEPT_WRAP_H
