// How a wrapper of a CUDA function is defined. It has the job take the call,
// and makes the call itself if there is no job.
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
