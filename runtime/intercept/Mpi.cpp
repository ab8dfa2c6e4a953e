// The program's calls of MPI. A program without MPI has them too, unused.
#include "control/Job.h"
#include "intercept/HostCall.h"
#include "intercept/Words.h"

#include <array>

namespace cuint {

using MpiFunction = Word(CUINT_WORDS(Word));

namespace {

enum class MpiKind : uint8_t {
  /// It is done with its buffers when it returns.
  Blocking,
  Lasting,
  /// It takes whichever requests are done; and the same for exactly one.
  Racing,
  Choosing,
};

using MpiArguments = std::array<Word, 16>;

struct MpiCall {
  const char *Name;
  MpiKind Kind;
  std::string_view Parameters;
};

Job *jobForMpi() {
  Job *const TheJob = Job::active();
  return TheJob && TheJob->keeper().isKeeping() ? TheJob : nullptr;
}

template <typename Function>
Function &requireLinked(Function *Real, const char *Name) {
  // The reference is weak, and so takes nothing out of an archive.
  if (!Real)
    fatal(ExitStatus::BadSetting,
          std::string(Name) + " is not linked; use MPI's shared library");
  return *Real;
}

int asInt(Word Value) { return static_cast<int>(static_cast<unsigned>(Value)); }

Word receiveFromAny(Traffic &Messages, const MpiCall &Call, MpiFunction &Real,
                    MpiArguments Values) {
  const MpiInterface &Mpi = *mpiInterface();
  Word &Status = Values[Call.Parameters.find('t')];
  alignas(Word) std::array<int, 16> Spare{};
  if (Status == Mpi.IgnoredStatus)
    Status = addressOf(Spare.data());
  Word Result = 0;
  Messages.choose([&](std::optional<int> Before) {
    if (Before)
      Values[Call.Parameters.find('s')] = *Before;
    Result = std::apply(Real, Values);
    return asInt(Result) == 0 ? pointerTo<int>(Status)[Mpi.SourceField] : -1;
  });
  return Result;
}

/// MPI_Waitany(count, requests, index, status).
Word waitForAny(Traffic &Messages, MpiFunction &Real, MpiArguments Values) {
  int *const Index = pointerTo<int>(Values[2]);
  Word Result = 0;
  Messages.choose([&](std::optional<int> Before) {
    if (Before && *Before < asInt(Values[0])) {
      MpiArguments One = Values;
      One[0] = 1;
      One[1] += Word{mpiInterface()->RequestSize} * *Before;
      Result = std::apply(Real, One);
      if (*Index == 0)
        return *Index = *Before;
    }
    Result = std::apply(Real, Values);
    return asInt(Result) == 0 ? *Index : -1;
  });
  return Result;
}

__attribute__((noinline)) Word forwardMpi(CUINT_WORDS(Word),
                                          MpiFunction *Linked,
                                          const MpiCall &Call) {
  MpiFunction &Real = requireLinked(Linked, Call.Name);
  Job *const TheJob = jobForMpi();
  if (!TheJob)
    return Real(CUINT_WORDS());
  const MpiArguments Values{CUINT_WORDS()};
  Traffic &Messages = TheJob->traffic();
  const bool Lasts = Call.Kind == MpiKind::Lasting;
  if (Lasts)
    Messages.noteLasting();
  for (size_t Index = 0; Index < Call.Parameters.size(); ++Index)
    if (Call.Parameters[Index] == 'b') {
      const OutsideProgram Scope;
      TheJob->noteMessageBuffer(Values[Index], Lasts);
    }
  const MpiInterface *const Mpi = mpiInterface();
  const size_t Source = Call.Parameters.find('s');
  const bool IsFromAny = Mpi && Source != std::string_view::npos &&
                         asInt(Values[Source]) == Mpi->AnySource;
  if (IsFromAny && Call.Parameters.find('t') != std::string_view::npos)
    return receiveFromAny(Messages, Call, Real, Values);
  if (Mpi && Call.Kind == MpiKind::Choosing && Values[2] != 0)
    return waitForAny(Messages, Real, Values);
  if (IsFromAny || Call.Kind == MpiKind::Racing)
    Messages.noteRace(Call.Name);
  return Real(CUINT_WORDS());
}

} // namespace

int linkedMpiInit(int *, char ***) asm("__real_MPI_Init") __attribute__((weak));
int linkedMpiInitThread(int *, char ***, int,
                        int *) asm("__real_MPI_Init_thread")
    __attribute__((weak));

CUINT_HOST_WRAPPER(int, mpiInitThread, "MPI_Init_thread",
                   (int *Count, char ***Words, int Required, int *Provided)) {
  auto &Real = requireLinked(linkedMpiInitThread, "MPI_Init_thread");
  Job *const TheJob = jobForMpi();
  if (!TheJob || !mpiInterface() || !Provided)
    return Real(Count, Words, Required, Provided);
  const OutsideProgram Scope;
  int Result = 0;
  TheJob->startMpi([&] {
    Result = Real(Count, Words, MpiThreadMultiple, Provided);
    if (Result != 0)
      fatal(ExitStatus::BadSetting,
            "MPI does not start with MPI_THREAD_MULTIPLE");
    return *Provided == MpiThreadMultiple;
  });
  *Provided = std::min(*Provided, Required);
  return Result;
}

CUINT_HOST_WRAPPER(int, mpiInit, "MPI_Init", (int *Count, char ***Words)) {
  if (!jobForMpi() || !mpiInterface() || !linkedMpiInitThread)
    return requireLinked(linkedMpiInit, "MPI_Init")(Count, Words);
  int Provided = 0;
  return wrap::mpiInitThread(Count, Words, 0, &Provided);
}

// NOLINTBEGIN(bugprone-macro-parentheses): this declares names
#define CUINT_MPI_CALL(Name, Kind, Parameters)                                 \
  namespace real {                                                             \
  MpiFunction Name asm("__real_" #Name) __attribute__((weak));                 \
  }                                                                            \
  CUINT_HOST_WRAPPER(Word, Name, #Name, (CUINT_WORDS(Word))) {                 \
    static constexpr MpiCall Call{#Name, MpiKind::Kind, Parameters};           \
    return forwardMpi(CUINT_WORDS(), real::Name, Call);                        \
  }
// NOLINTEND(bugprone-macro-parentheses)

#include "intercept/MpiCalls.def"

} // namespace cuint
