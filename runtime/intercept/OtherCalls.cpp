// The calls in OtherCalls.def, which differ only in their class.
#include "cuda/Real.h"
#include "intercept/Words.h"
#include "job/Job.h"

#include <cstdint>

namespace cuint {
namespace {

enum class CallClass : uint8_t {
  /// It neither reads nor changes what is on a device.
  Harmless,
  /// It may wait for the current device or change how a kernel runs, so a
  /// launch in flight must end first.
  Waits,
  WaitsForAll,
  /// It waits, and may set much device memory aside.
  Reserves,
  /// These make the program open.
  Managed,
  Graphs,
  GraphChange,
  /// These may also give it state that checkpoints do not hold.
  Unmodelled,
  Pools,
  Driver,
  Surfaces,
  GraphMemory,
  Interop,
};

const char *reasonFor(CallClass Class) {
  switch (Class) {
  case CallClass::Pools:
    return "it replaces a device's memory pool";
  case CallClass::Driver:
    return "it uses the driver API, or loads device code while it runs";
  case CallClass::Surfaces:
    return "it uses a surface";
  case CallClass::Managed:
    return "it uses managed memory";
  case CallClass::Graphs:
  case CallClass::GraphChange:
    return "it uses graphs";
  case CallClass::GraphMemory:
    return "it uses graphs, which may have memory of their own";
  case CallClass::Interop:
    return "it shares memory or events with another process or API";
  default:
    return "it makes a call that is not modelled";
  }
}

void prepare(const char *Name, CallClass Class) {
  // The runtime makes some of these calls itself.
  Job *const TheJob = OutsideProgram::depth() == 1 ? Job::active() : nullptr;
  if (!TheJob)
    return;
  if (Class == CallClass::Pools)
    TheJob->leavePoolsToCuda();
  if (Class <= CallClass::Reserves) {
    TheJob->awaitDevice(Class == CallClass::WaitsForAll);
    if (Class == CallClass::Reserves)
      TheJob->repayLoans();
    return;
  }
  const std::string Reason = std::string(reasonFor(Class)) + " (" + Name + ")";
  if (Class == CallClass::GraphChange)
    TheJob->noteGraphChange(Name);
  if (Class >= CallClass::Unmodelled)
    TheJob->noteHiddenState(Reason);
  TheJob->turnOpen(Reason);
  if (Class != CallClass::Managed)
    TheJob->repayLoans();
}

} // namespace

const bool WrapsOtherCalls = true;

// Signatures differ between toolkits, so one serves for all. The suffix keeps
// a name from being expanded: CUDA 12 defines some as macros for their _v2.
// NOLINTBEGIN(bugprone-macro-parentheses): this declares names
#define CUINT_OTHER_CALL(Name, Class)                                          \
  namespace real {                                                             \
  Word Name##Call(CUINT_WORDS(Word)) asm("__real_" #Name)                      \
      __attribute__((weak));                                                   \
  }                                                                            \
  namespace wrap {                                                             \
  Word Name##Call(CUINT_WORDS(Word)) asm("__wrap_" #Name);                     \
  }                                                                            \
  Word wrap::Name##Call(CUINT_WORDS(Word)) {                                   \
    return forwardCall(CUINT_WORDS(), real::Name##Call, #Name,                 \
                       CallClass::Class);                                      \
  }
// NOLINTEND(bugprone-macro-parentheses)

__attribute__((noinline)) static Word
forwardCall(CUINT_WORDS(Word), Word (*Real)(CUINT_WORDS(Word)),
            const char *Name, CallClass Class) {
  if (!isLinked(Real))
    return MissingFunction;
  const OutsideProgram Scope;
  if (Class != CallClass::Harmless)
    prepare(Name, Class);
  return Real(CUINT_WORDS());
}

#include "intercept/OtherCalls.def"

#undef CUINT_OTHER_CALL

} // namespace cuint
