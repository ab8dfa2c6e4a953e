#include "intercept/StartUp.h"

#include "cuda/LoadedObjects.h"
#include "host/OwnImports.h"
#include "host/RuntimeCopies.h"
#include "intercept/Words.h"
#include "job/Job.h"
#include "support/Algorithms.h"

#include <array>
#include <climits>
#include <dlfcn.h>

namespace cuint {
namespace {

enum class MpiKind : uint8_t {
  /// It is done with its buffers when it returns.
  Blocking,
  Lasting,
  /// Its result depends on which rank is faster.
  Racing,
  /// It lasts and races.
  Fetching,
  /// It takes the one request that is done first.
  Choosing,
  /// It is only counted, for marks.
  Dataless,
};

using MpiFunction = Word(CUINT_WORDS(Word));
using MpiArguments = std::array<Word, 16>;

struct MpiCall {
  const char *Name;
  MpiKind Kind;
  std::string_view Parameters;
};

// NOLINTNEXTLINE(modernize-avoid-c-arrays): its length is the table's
constexpr MpiCall MpiCalls[] = {
#define CUINT_MPI_CALL(Name, Kind, Parameters)                                 \
  {#Name, MpiKind::Kind, Parameters},
#include "intercept/MpiCalls.def"
};
constexpr size_t MpiCallCount = std::size(MpiCalls);
std::array<MpiFunction *, MpiCallCount> RealMpiCalls{};
std::array<TrafficRole, MpiCallCount> TrafficRoles;

/// The library's, or that of a profiler in front of it.
template <typename Function> Function *realMpi(const char *Name) {
  const OutsideProgram Scope;
  return reinterpret_cast<Function *>(importedFunction(Name));
}

int asInt(Word Value) { return static_cast<int>(static_cast<unsigned>(Value)); }

Word receiveFromAny(MessageOrderLog &Messages, const MpiCall &Call,
                    MpiFunction &Real, MpiArguments Values) {
  static auto *const Probe =
      realMpi<int(int, Word, Word, int *, Word)>("PMPI_Iprobe");
  const MpiInterface &Mpi = *mpiInterface();
  const size_t Source = Call.Parameters.find('s');
  Word &Status = Values[Call.Parameters.find('t')];
  alignas(Word) std::array<int, 16> Spare{};
  if (Status == Mpi.IgnoredStatus)
    Status = addressOf(Spare.data());
  Word Result = 0;
  Messages.choose(
      [&](int Rank) {
        int IsThere = 0;
        return Probe(Rank, Values[Source + 1], Values[Source + 2], &IsThere,
                     Mpi.IgnoredStatus) == 0 &&
               IsThere != 0;
      },
      [&](std::optional<int> Before) {
        if (Before)
          Values[Source] = *Before;
        Result = std::apply(Real, Values);
        return asInt(Result) == 0 ? pointerTo<int>(Status)[Mpi.SourceField]
                                  : -1;
      });
  return Result;
}

/// MPI_Waitany(count, requests, index, status).
Word waitForAny(MessageOrderLog &Messages, MpiFunction &Real,
                MpiArguments Values) {
  static auto *const Ask =
      realMpi<int(Word, int *, Word)>("PMPI_Request_get_status");
  const MpiInterface &Mpi = *mpiInterface();
  const auto RequestAt = [&](int Place) {
    return Values[1] + Word{Mpi.RequestSize} * Place;
  };
  int *const Index = pointerTo<int>(Values[2]);
  Word Result = 0;
  Messages.choose(
      [&](int Place) {
        if (Place >= asInt(Values[0]))
          return false;
        Word Request = 0;
        int IsDone = 0;
        std::memcpy(&Request, pointerTo(RequestAt(Place)), Mpi.RequestSize);
        return Ask(Request, &IsDone, Mpi.IgnoredStatus) != 0 || IsDone != 0;
      },
      [&](std::optional<int> Before) {
        if (Before) {
          Result = std::apply(
              Real, MpiArguments{1, RequestAt(*Before), Values[2], Values[3]});
          if (*Index == 0)
            return *Index = *Before;
        }
        Result = std::apply(Real, Values);
        return asInt(Result) == 0 ? *Index : -1;
      });
  return Result;
}

void noteBuffer(Job &TheJob, uint64_t Address, bool Lasts) {
  MessageOrderLog &Messages = TheJob.group().messages();
  if (!TheJob.hasStartedCuda() || Messages.knowsAllOf(Lasts))
    return;
  const MemoryKind Kind =
      Arena::contains(Address) ? MemoryKind::Arena : askDriver(Address);
  if (Kind == MemoryKind::Unknown)
    return;
  if (Lasts)
    Messages.noteLastingOnGpu();
  if (Kind == MemoryKind::Pinned)
    return;
  TheJob.enter([&]() CUINT_LOCKED {
    TheJob.endReplay("it hands device memory to MPI");
  });
  Messages.noteNotReplayable();
}

Word makeCall(Job *TheJob, size_t Which, const MpiArguments &Values) {
  const MpiCall &Call = MpiCalls[Which];
  MpiFunction &Real = *RealMpiCalls[Which];
  MessageOrderLog &Messages = TheJob->group().messages();
  const bool Lasts =
      Call.Kind == MpiKind::Lasting || Call.Kind == MpiKind::Fetching;
  if (Lasts)
    Messages.noteLasting();
  for (size_t Index = 0; Index < Call.Parameters.size(); ++Index)
    if (const OutsideProgram Scope; Call.Parameters[Index] == 'b')
      noteBuffer(*TheJob, Values[Index], Lasts);
    else if (Call.Parameters[Index] == 'd' && Values[Index] != 0)
      for (int Each = 0; Each < asInt(Values[0]); ++Each)
        if (const Word Place = pointerTo<Word>(Values[Index])[Each];
            Place >> 32 != 0)
          noteBuffer(*TheJob, Place, true);
  const size_t Source = Call.Parameters.find('s');
  const bool IsFromAny = Source != std::string_view::npos &&
                         asInt(Values[Source]) == mpiInterface()->AnySource;
  if (IsFromAny && Call.Parameters.find('t') != std::string_view::npos)
    return receiveFromAny(Messages, Call, Real, Values);
  if (Call.Kind == MpiKind::Choosing && Values[2] != 0)
    return waitForAny(Messages, Real, Values);
  if (IsFromAny || Call.Kind == MpiKind::Racing ||
      Call.Kind == MpiKind::Fetching)
    Messages.noteRace(Call.Name);
  return std::apply(Real, Values);
}

__attribute__((noinline)) Word forwardMpi(CUINT_WORDS(Word), size_t Which) {
  Job *const TheJob = Job::active();
  if (!TheJob)
    return RealMpiCalls[Which](CUINT_WORDS());
  const MpiArguments Values{CUINT_WORDS()};
  if (!programHasMarks())
    return makeCall(TheJob, Which, Values);
  return TheJob->group().traffic().count(
      TrafficRoles[Which], Values.data(),
      [&] { return asInt(makeCall(TheJob, Which, Values)); });
}

template <size_t Which> Word mpiWrapper(CUINT_WORDS(Word)) {
  return forwardMpi(CUINT_WORDS(), Which);
}

template <size_t... Which>
constexpr std::array<MpiFunction *, MpiCallCount>
mpiWrappers(std::index_sequence<Which...> /*All*/) {
  return {mpiWrapper<Which>...};
}

void startMpi(Job &TheJob, const std::function<bool()> &Initialise) {
  TheJob.enter([&]() CUINT_LOCKED { TheJob.startMpi(Initialise); });
}

/// The level of threads that the program has asked for.
int RequiredLevel = INT_MAX;

int mpiInitThread(int *Count, char ***Words, int Required, int *Provided) {
  auto *const Real = realMpi<decltype(mpiInitThread)>("MPI_Init_thread");
  Job *const TheJob = Job::active();
  if (!TheJob || !Provided)
    return Real(Count, Words, Required, Provided);
  const OutsideProgram Scope;
  const int Multiple = mpiInterface()->ThreadMultiple;
  startMpi(*TheJob, [&] {
    if (Real(Count, Words, Multiple, Provided) != 0)
      fatal(ExitStatus::BadSetting,
            "MPI does not start with MPI_THREAD_MULTIPLE; set CUINT_MPI=0");
    return *Provided == Multiple;
  });
  RequiredLevel = Required;
  *Provided = std::min(*Provided, Required);
  return 0;
}

int mpiInit(int *Count, char ***Words) {
  const auto ObjectWith = [](const char *Name) {
    Dl_info Found{};
    dladdr(realMpi<void>(Name), &Found);
    return Found.dli_fbase;
  };
  int Result = 0;
  Job *const TheJob = Job::active();
  if (TheJob && ObjectWith("MPI_Init") == ObjectWith("MPI_Init_thread"))
    return mpiInitThread(Count, Words, 0, &Result);
  // A profiler that has only this function must get its call.
  const auto Initialise = [&] {
    Result = realMpi<decltype(mpiInit)>("MPI_Init")(Count, Words);
    return false;
  };
  const OutsideProgram Scope;
  TheJob ? startMpi(*TheJob, Initialise) : void(Initialise());
  return Result;
}

int mpiQueryThread(int *Provided) {
  const int Result =
      realMpi<decltype(mpiQueryThread)>("MPI_Query_thread")(Provided);
  if (Result == 0)
    *Provided = std::min(*Provided, RequiredLevel);
  return Result;
}

// MPICH may fail if another thread calls it once MPI_Finalize has begun, so the
// link's own hook is only for a call that is not seen here.
int mpiFinalize() {
  if (Job *const TheJob = Job::active())
    TheJob->group().leave();
  return realMpi<decltype(mpiFinalize)>("MPI_Finalize")();
}

void *(*RealDlsym)(void *, const char *) = nullptr;

void *watchedDlsym(void *Library, const char *Name) {
  if (OutsideProgram::depth() == 0 && startsWithAny(Name, {"MPI_", "PMPI_"})) {
    const OutsideProgram Scope;
    noteMpiLookup();
    if (Job *const TheJob = Job::active())
      TheJob->enter([&]() CUINT_LOCKED { TheJob->noteLoadedLibrary(); });
  }
  return RealDlsym(Library, Name);
}

bool SeesMpiInit = false;

void *mpiWrapperFor(const char *Import) {
  static constexpr auto Wrappers =
      mpiWrappers(std::make_index_sequence<MpiCallCount>());
  const std::string_view Name = Import;
  if (Name == "dlsym")
    return reinterpret_cast<void *>(watchedDlsym);
  SeesMpiInit |= Name == "MPI_Init" || Name == "MPI_Init_thread";
  auto *const Real =
      Name.rfind("MPI_", 0) == 0 ? realMpi<MpiFunction>(Import) : nullptr;
  if (!Real)
    return nullptr;
  for (size_t Which = 0; Which < MpiCallCount; ++Which)
    if (Name == MpiCalls[Which].Name) {
      RealMpiCalls[Which] = Real;
      TrafficRoles[Which] = trafficRoleOf(Name, MpiCalls[Which].Parameters);
      return reinterpret_cast<void *>(Wrappers[Which]);
    }
  return Name == "MPI_Init"           ? reinterpret_cast<void *>(mpiInit)
         : Name == "MPI_Init_thread"  ? reinterpret_cast<void *>(mpiInitThread)
         : Name == "MPI_Query_thread" ? reinterpret_cast<void *>(mpiQueryThread)
         : Name == "MPI_Finalize"     ? reinterpret_cast<void *>(mpiFinalize)
                                      : nullptr;
}

} // namespace

bool willSeeMpiInit() { return SeesMpiInit; }

void interceptMpi() {
  if (!mpiInterface())
    return;
  RealDlsym = realMpi<void *(void *, const char *)>("dlsym");
  try {
    redirectImports(mpiWrapperFor);
  } catch (const Failure &Error) {
    warn(std::string("the program's ranks cannot save as one job: ") +
         Error.what());
  }
}

} // namespace cuint
