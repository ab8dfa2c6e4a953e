// The calls in OtherCalls.def, which differ only in their class.
#include "intercept/Words.h"
#include "intercept/Wrap.h"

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
  /// After these the program is not replayable.
  Managed,
  Advice,
  Attach,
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
  case CallClass::Advice:
  case CallClass::Attach:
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

void prepare(Job &TheJob, const std::string &Name,
             CallClass Class) CUINT_LOCKED {
  Strategies &Ways = TheJob.ways();
  if (Class <= CallClass::Reserves) {
    TheJob.awaitLaunches(Class == CallClass::WaitsForAll);
    if (Class == CallClass::Reserves)
      Ways.endLeases();
    return;
  }
  const std::string Reason = reasonFor(Class) + (" (" + Name + ")");
  if (Class == CallClass::Pools)
    TheJob.allocator().leavePoolsToCuda();
  if (Class == CallClass::GraphChange && Ways.marks().count() != 0)
    Ways.noteUnsavedState("it makes or changes a graph after its first mark (" +
                          Name + ")");
  if (Class >= CallClass::Unmodelled)
    Ways.noteUnsavedState(Reason);
  TheJob.endReplay(Reason);
  if (Class >= CallClass::Graphs)
    Ways.endLeases();
}

/// Takes the arguments of cudaMemAdvise(), whose last was a device's number
/// before CUDA 13.
void noteAdvice(Job &TheJob, std::string_view Name,
                const std::array<Word, 4> &Words) CUINT_LOCKED {
  DeviceState *const Owner = TheJob.allocator().managerOf(Words[0]);
  if (!Owner)
    return;
  const int First = static_cast<int>(Words[3]);
  CUmemLocation Location{static_cast<CUmemLocationType>(First),
                         static_cast<int>(Words[3] >> 32)};
  if (Name == "cudaMemAdvise" && cudaRuntimeVersion() < 13000)
    Location = {First == cudaCpuDeviceId ? CU_MEM_LOCATION_TYPE_HOST
                                         : CU_MEM_LOCATION_TYPE_DEVICE,
                First};
  Owner->Managed.note(
      {{Words[0], Words[1]}, static_cast<int>(Words[2]), Location});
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
  // The runtime makes some of these calls itself.
  if (Job *const TheJob =
          Class != CallClass::Harmless && OutsideProgram::depth() == 1
              ? Job::active()
              : nullptr)
    TheJob->enter([&]() CUINT_LOCKED {
      prepare(*TheJob, Name, Class);
      if (Class == CallClass::Advice)
        noteAdvice(*TheJob, Name, {A, B, C, D});
    });
  // CUDA attaches only whole allocations. On a GPU that has a heap, that is a
  // mere hint.
  if (Class == CallClass::Attach && ManagedHeap::contains(B))
    return cudaSuccess;
  return Real(CUINT_WORDS());
}

#include "intercept/OtherCalls.def"

#undef CUINT_OTHER_CALL

} // namespace cuint
