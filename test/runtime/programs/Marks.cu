// Programs that use the C API, or memory that the host can reach. With MANAGED
// their arrays are managed, which makes them not replayable.
#include "Harness.cuh"
#include "Marks.cuh"

#include <array>
#include <atomic>
#include <chrono>
#include <cstring>
#include <cuint/cuint.h>
#include <dlfcn.h>
#include <iostream>
#include <random>
#include <sys/mman.h>
#include <thread>
#include <utility>

constexpr size_t BinBytes = BinCount * sizeof(Word);

template <typename T> static T *managed(size_t Count) {
  T *Memory = nullptr;
  CHECK(cudaMallocManaged(&Memory, Count * sizeof(T)));
  std::fill_n(Memory, Count, T{});
  return Memory;
}

static Word *newBins(size_t Count = BinCount) {
  return has("MANAGED") ? managed<Word>(Count) : deviceZeros(Count);
}

static Word firstOf(const Word *Bins) {
  Word Value = 0;
  CHECK(cudaMemcpy(&Value, Bins, sizeof Value, cudaMemcpyDefault));
  return Value;
}

/// Two arrays that change places on each trip.
struct Loop {
  struct {
    Word Trip;
    Word Drive;
    Word *From;
    Word *To;
  } State{0, 0, newBins(), newBins()};

  /// Runs Body on each trip, after a launch and before a download.
  template <typename Callable> void run(Callable Body) {
    cuint_state("loop", &State, sizeof State);
    for (const Word Trips = numberFrom("TRIPS", 100); State.Trip < Trips;
         ++State.Trip) {
      if (cuint_mark())
        std::fprintf(stderr, "jumped to trip %llu\n", State.Trip);
      mix<<<BinCount, 1>>>(State.From, State.To, State.Drive + State.Trip);
      Body();
      State.Drive = firstOf(State.To);
      if (has("PRINT"))
        std::printf("%llu %llx\n", State.Trip, State.Drive);
      stopPoint(State.Trip);
      std::swap(State.From, State.To);
    }
    Word Total = 0;
    CHECK(cudaMemcpyFromSymbol(&Total, Carried, sizeof Total));
    std::printf("%llx ", Total);
    printChecksum(State.From, BinCount);
  }
};

static void loop(Word Seed) {
  Seed += inputFrom("OFFSET", 0);
  Loop Main;
  Main.State.Drive = numberFrom("DRIVE", 0);
  if (has("MANAGED"))
    Main.State.From[1] = numberFrom("INPUT", 0);
  mix<<<BinCount, 1>>>(Main.State.From, Main.State.To, numberFrom("FIRST", 0));
  std::swap(Main.State.From, Main.State.To);
  Main.run([&] {
    mix<<<1, 1>>>(Main.State.From, Main.State.To + 7, Seed);
    nap(numberFrom("NAP", 0));
  });
}

extern __attribute__((weak)) void *cuint_records_of_cuda[2];

/// A caller's frame has a pointer to one of the stand-in's records, as an unset
/// buffer may have after a call of CUDA.
static void leftOver(Word Which) {
  void *volatile Stale = cuint_records_of_cuda[Which];
  void (*volatile Run)(Word) = loop;
  Run(Stale != nullptr);
}

static void longTrips(Word) {
  Loop Main;
  Word *Scratch = deviceZeros(BinCount);
  if (has("SCRATCH"))
    cuint_exclude_memory(Scratch, BinBytes, CUINT_AT_MARKS);
  Main.run([&] {
    CHECK(cudaMemset(Scratch, 1, BinBytes));
    if (Main.State.Trip == 2)
      cuint_request_snapshot();
    if (Main.State.Trip == 3)
      tally<<<longGrid(), 4>>>(Scratch,
                               Main.State.Drive + numberFrom("NOISE", 0));
    mix<<<BinCount, 1>>>(Scratch, Main.State.To, firstOf(Main.State.To));
  });
}

static void downloads(Word) {
  constexpr size_t Count = 1 << 19;
  Loop Main;
  Word *Field = deviceZeros(Count);
  Word *Host = nullptr;
  CHECK(cudaHostAlloc(&Host, Count * sizeof(Word), 0));
  cuint_exclude_memory(Host, Count * sizeof(Word), CUINT_AT_MARKS);
  Main.run([&] {
    CHECK(cudaMemcpy(Field, Main.State.To, BinBytes, cudaMemcpyDefault));
    CHECK(
        cudaMemcpyAsync(Host, Field, Count * sizeof(Word), cudaMemcpyDefault));
    if (has("WAIT")) {
      CHECK(cudaDeviceSynchronize());
      mix<<<1, 1>>>(Field, Main.State.To, Host[5]);
    }
  });
}

static void pool(Word) {
  Loop Main;
  Main.run([&] {
    Word *Spare = nullptr;
    CHECK(
        cudaMallocAsync(&Spare, BinBytes * (1 + Main.State.Trip % 3), nullptr));
    mix<<<BinCount, 1>>>(Main.State.To, Spare, 1);
    mix<<<BinCount, 1>>>(Spare, Main.State.To, 2);
    CHECK(cudaFreeAsync(Spare, nullptr));
    nap(1);
  });
}

/// Replaces a named array by a larger one.
static void grows(Word) {
  Loop Main;
  Main.run([&] {
    if (Main.State.Trip % 10 != 5)
      return;
    Word *Larger = deviceZeros(BinCount + 64 * Main.State.Trip);
    CHECK(cudaMemcpy(Larger, Main.State.To, BinBytes, cudaMemcpyDefault));
    CHECK(cudaFree(std::exchange(Main.State.To, Larger)));
  });
}

/// Its table is state that the program has not named.
static void lazy(Word) {
  Loop Main;
  Word *Table = nullptr;
  Main.run([&] {
    if (!Table)
      Table = deviceZeros(BinCount);
    mix<<<1, 1>>>(Table + 1, Table, Main.State.Trip + firstOf(Table));
    mix<<<1, 1>>>(Table, Main.State.To, 0);
  });
}

static void staticLocal(Word) {
  Loop Main;
  Word *Unused = deviceZeros(1);
  // On the stand-in, the kernel's variable is one of the host's.
  cuint_assume_named();
  if (has("ASSUME"))
    cuint_assume_stateless();
  Main.run([&] { count<<<1, 1>>>(has("ASSUME") ? Unused : Main.State.To); });
}

/// The call fails for want of a graph, which the runtime does not look at.
static void changesGraph(Word Trip) {
  Loop Main;
  const auto Change = [] { cudaGraphNodeSetEnabled(nullptr, nullptr, 1); };
  Change();
  Main.run([&] {
    if (Main.State.Trip == Trip)
      Change();
  });
}

/// A jump would pass over the making of its array.
static void lateArray(Word) {
  Loop Main;
  Main.run([&] {
    const cudaChannelFormatDesc Format{32, 0, 0, 0,
                                       cudaChannelFormatKindSigned};
    if (cudaArray_t Array = nullptr; Main.State.Trip == 5)
      CHECK(cudaMallocArray(&Array, &Format, 4, 4));
  });
}

/// The reset frees its pinned memory. With USED, the GPU has been in use.
static void afterReset(Word) {
  newPinned();
  if (has("USED"))
    deviceZeros(1);
  CHECK(cudaDeviceReset());
  loop(1);
}

static void twoLoops(Word) {
  Loop Main;
  Main.run([] {});
  for (int Trip = 100; Trip < 200; ++Trip) {
    cuint_mark();
    mix<<<BinCount, 1>>>(Main.State.From, Main.State.To, Trip);
    std::swap(Main.State.From, Main.State.To);
    stopPoint(Trip);
  }
  printChecksum(Main.State.From, BinCount);
}

static void endsReplay(Word) {
  Loop Main;
  Word *Pinned = newPinned();
  cuint_state("pinned", Pinned, PinnedCount * sizeof(Word));
  Main.run([&] {
    if (Main.State.Trip < 40)
      return;
    mix<<<BinCount, 1>>>(Main.State.To, Pinned + BinCount,
                         firstOf(Pinned + BinCount));
    mix<<<BinCount, 1>>>(Pinned + BinCount, Main.State.To, 0);
  });
}

/// Host pointers in the named state, and pointers in managed memory.
static void addresses(Word) {
  Loop Main;
  std::vector<Word> Even(1), Odd(1);
  Word *Sums[2] = {Even.data(), Odd.data()};
  Linked *Head = managed<Linked>(1);
  *Head = {"label", Main.State.To, 0};
  cuint_state("even", Even.data(), sizeof(Word));
  cuint_include_memory(Odd.data(), sizeof(Word));
  cuint_state("sums", Sums, sizeof Sums);
  Main.run([&] {
    CHECK(cudaDeviceSynchronize());
    Head->Bins = Main.State.To;
    if (has("STRAY"))
      Head->Label = reinterpret_cast<char *>(&Head->Blocks);
    tallyThrough<<<3, 1>>>(Head, 0);
    *Sums[0] += Main.State.Drive;
    std::swap(Sums[0], Sums[1]);
  });
  std::printf("%s %llu %llx %llx\n", Head->Label, Head->Blocks, Even[0],
              *Sums[1]);
}

/// It prints "consistent" only if all its runs have had the same seed.
static void seeded(Word) {
  using std::chrono::steady_clock;
  size_t Free = 0, Total = 0;
  const Word Seed =
      std::random_device()() + steady_clock::now().time_since_epoch().count();
  Word *Bins = newBins();
  CHECK(cudaMemGetInfo(&Free, &Total));
  struct {
    Word Trip, Expected;
    steady_clock::time_point Last;
  } State{0, Seed + Free, steady_clock::now()};
  CHECK(cudaMemcpy(Bins, &State.Expected, sizeof(Word), cudaMemcpyDefault));
  cuint_state("all", &State, sizeof State);
  for (; State.Trip < 100; ++State.Trip) {
    cuint_mark();
    const auto Gap = steady_clock::now() - State.Last;
    if (Gap.count() < 0)
      std::puts("time has run backwards");
    State.Last += Gap;
    mix<<<1, 1>>>(Bins, Bins, Seed + Gap.count());
    State.Expected = State.Expected * 6364136223846793005 + Seed + Gap.count();
    stopPoint(State.Trip);
  }
  std::puts(firstOf(Bins) == State.Expected ? "consistent" : "mixed");
}

static void threads(Word) {
  Loop Main;
  Word *Other = newBins();
  Main.run([&] {
    std::thread([&] {
      mix<<<BinCount, 1>>>(Main.State.To, Other, firstOf(Other));
      CHECK(cudaDeviceSynchronize());
    }).join();
    mix<<<BinCount, 1>>>(Other, Main.State.To, 0);
  });
}

static void excluded(Word) {
  constexpr size_t Count = (1 << 19) - 3;
  Loop Main;
  Word *Scratch = deviceZeros(Count);
  cuint_exclude_memory(
      Scratch, (Count + numberFrom("EXTRA", 0)) * sizeof(Word),
      static_cast<cuint_exclusion>(numberFrom("WHEN", CUINT_AT_MARKS)));
  Main.run([&] { CHECK(cudaMemset(Scratch, 1, Count * sizeof(Word))); });
}

/// The scratch space's address goes to an array that matters.
static void reused(Word) {
  constexpr size_t Size = 2 << 20;
  Word *Array = nullptr;
  CHECK(cudaMallocAsync(&Array, Size, nullptr));
  cuint_exclude_memory(Array, Size, CUINT_DISPOSABLE);
  CHECK(cudaFreeAsync(Array, nullptr));
  CHECK(cudaMallocAsync(&Array, Size, nullptr));
  CHECK(cudaMemset(Array, 0, Size));
  Loop Main;
  Main.State.To = Array;
  Main.run([] {});
}

/// A pinned buffer that is not named takes a value from trip to trip.
static void halo(Word) {
  Loop Main;
  Word *Halo = newPinned();
  *Halo = numberFrom("INPUT", 0);
  Main.run([&] {
    if (has("LONG") && Main.State.Trip == 0)
      tally<<<longGrid(), 4>>>(Main.State.To, 1);
    mix<<<1, 1>>>(Main.State.From, Main.State.To, *Halo);
    CHECK(cudaMemcpy(Halo, Main.State.To, sizeof *Halo, cudaMemcpyDefault));
  });
}

/// Large state with a pointer, to itself or else to memory that is not named.
static void cursor(Word) {
  static struct {
    Word *Next;
    Word History[10000];
  } Log;
  std::vector<Word> Elsewhere(100);
  Log.Next = has("STRAY") ? Elsewhere.data() : Log.History;
  cuint_state("log", &Log, sizeof Log);
  cuint_exclude_memory(Elsewhere.data(), 100 * sizeof(Word), CUINT_AT_MARKS);
  Loop Main;
  Main.run([&] { *Log.Next++ = Main.State.Drive; });
  std::printf("%llx %llx\n", Log.History[10], Log.History[90]);
}

__attribute__((noinline)) static void solve(Word *Bins, Word &Trip,
                                            Word Trips) {
  for (Trip = 0; Trip < Trips; ++Trip) {
    cuint_mark();
    mix<<<1, 1>>>(Bins, Bins, Trip);
    stopPoint(Trip);
  }
}

/// It names another variable than the loop's.
static void shadowed(Word) {
  Word *Bins = newBins();
  Word Named = 0, Trip = 0;
  cuint_state("trip", &Named, sizeof Named);
  solve(Bins, Trip, 100);
  printChecksum(Bins, BinCount);
}

static void warmUp(Word) {
  Word *Bins = newBins();
  Word Trip = 0;
  cuint_state("trip", &Trip, sizeof Trip);
  solve(Bins, Trip, 10);
  solve(Bins, Trip, 100);
  printChecksum(Bins, BinCount);
}

static Word Global;
static thread_local Word OfThread;

static Word countCalls() {
  static Word Calls;
  return ++Calls;
}

/// With the Kind 1 to 6, the loop carries something that is not named. Its
/// scratch space, generators and place in a file need no names.
__attribute__((noinline)) static void carry(Word Kind, Word *Outer) {
  Word *Bins = newBins();
  std::vector<Word> Copy(BinCount), History(100);
  FILE *Numbers = std::fopen("/bin/sh", "r");
  Word Trip = 0, Sum = 0, Scratch = 0;
  const auto Keep = [](const char *Name, Word &Value) {
    cuint_state(Name, &Value, sizeof Value);
  };
  Keep("trip", Trip);
  for (; Trip < 100; ++Trip) {
    if (cuint_mark())
      std::fprintf(stderr, "jumped to trip %llu\n", Trip);
    Scratch = std::rand() + lrand48() + std::fgetc(Numbers);
    mix<<<1, 1>>>(Bins, Bins, Scratch);
    CHECK(cudaMemcpy(Copy.data(), Bins, BinBytes, cudaMemcpyDefault));
    Sum += Kind == 1 ? Copy[0] : 0;
    Global += Kind == 2 ? Copy[0] : 0;
    Scratch = Kind == 3 ? countCalls() : 0;
    History[Trip] = Kind == 4 ? Copy[0] : 0;
    *Outer += Kind == 5 ? Copy[0] : 0;
    OfThread += Kind == 6 ? Copy[0] : 0;
    std::cout << Scratch + Trip << std::hex << ' ' << Copy[0] << '\n';
    stopPoint(Trip);
  }
  std::cout << Sum + Global + History[7] + OfThread << '\n';
}

extern "C" __attribute__((weak)) Word *newGenerator();
extern "C" __attribute__((weak)) Word draw(Word *);

/// With the Kind 1 to 9, it carries what a look at the function alone would
/// miss. The last two need a library that has those functions.
__attribute__((noinline)) static void carryUnseen(Word Kind, Word *Results) {
  Word *Bins = newBins();
  Word *Generator = Kind == 9 ? newGenerator() : nullptr;
  std::vector<Word> Halo(2);
  std::string Text(100, '.');
  auto *Mapped = static_cast<Word *>(mmap(nullptr, 4096, PROT_READ | PROT_WRITE,
                                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  FILE *Pipe = popen("seq 999", "r");
  Word Trip = 0, Best = 0;
  cuint_state("trip", &Trip, sizeof Trip);
  try {
    for (;; ++Trip) {
      cuint_mark();
      const Word Input = Kind == 6   ? std::fgetc(Pipe)
                         : Kind >= 8 ? draw(Generator)
                                     : 0;
      mix<<<1, 1>>>(Bins, Bins, Input);
      const Word Edge = Kind == 2;
      std::memcpy(Halo.data(), &Edge, sizeof Edge);
      Halo[1] += Halo[0];
      Results[Trip] = Kind == 1;
      Text.at(Trip) = Kind == 3 ? 'x' : '.';
      Mapped[Trip] = Kind == 4;
      if (Kind == 5 && Trip == 0)
        Best = 7;
      if (Kind == 7)
        std::cin.get();
      nap(1);
    }
  } catch (const std::out_of_range &) {
    std::cout << Best + Mapped[9] + Halo[1] << Text << '\n';
  }
  pclose(Pipe);
  printChecksum(Bins, BinCount);
}

static Word (*loadDraw())(Word *) {
  if (has("RELOADS"))
    dlclose(dlopen(std::getenv("PLUG_IN"), RTLD_NOW));
  return reinterpret_cast<Word (*)(Word *)>(
      dlsym(dlopen(std::getenv("PLUG_IN"), RTLD_NOW), "draw"));
}

/// With the Kind 1 to 4, its state is in another thread, a pipe, a plug-in, or
/// a plug-in that the loop loads.
static void carriesElsewhere(Word Kind) {
  Loop Main;
  std::atomic<bool> IsOver{false};
  std::thread Other([&] {
    while (Kind == 1 && !IsOver)
      nap(1);
  });
  if (Kind != 1)
    Other.join();
  std::array<int, 2> Ends{};
  const std::string Text(100, 'x');
  if (pipe(Ends.data()) != 0 || write(Ends[1], Text.data(), Text.size()) < 0)
    std::abort();
  if (has("ASSUME"))
    cuint_assume_stateless();
  Word (*const Draw)(Word *) = Kind == 4 ? nullptr : loadDraw();
  Main.run([&] {
    Word Input = Kind == 3   ? Draw(nullptr)
                 : Kind == 4 ? loadDraw()(nullptr)
                             : 0;
    if (Kind == 2 && read(Ends[0], &Input, 1) != 1)
      std::abort();
    mix<<<1, 1>>>(Main.State.To, Main.State.To, Input);
    nap(1);
  });
  IsOver = true;
  if (Kind == 1)
    Other.join();
}

/// It adds up in a part of a vector that it has pinned, or with the Kind 1 in
/// the rest of it.
static void pinsHeap(Word Kind) {
  Loop Main;
  static std::vector<Word> Sums(2);
  CHECK(cudaHostRegister(Sums.data(), sizeof(Word), 0));
  Main.run([&] { Sums[Kind] += Main.State.Drive + 1; });
  std::printf("%llx\n", Sums[Kind]);
}

struct Large {
  std::array<char, 3 << 20> Grid;
  Word *Count;
};
static Large *Holder;

/// This is a function of its own, so that the caller has no such pointer.
__attribute__((noinline)) static void makeHolder(Word Kind) {
  if (Kind == 0)
    CHECK(cudaHostRegister(Holder = new Large, sizeof *Holder, 0));
  else if (Kind == 1)
    CHECK(cudaMallocHost(&Holder, sizeof *Holder));
  else
    CHECK(cudaMallocManaged(&Holder, sizeof *Holder));
  Holder->Grid = {};
  Holder->Count = has("LATE") ? nullptr : new Word();
}

/// It counts in a block that only pinned or managed memory points to. With
/// LATE, the loop allocates that.
static void pointsFromSaved(Word Kind) {
  Loop Main;
  makeHolder(Kind);
  Main.run([] {
    CHECK(cudaDeviceSynchronize());
    if (!Holder->Count)
      Holder->Count = new Word();
    ++*Holder->Count;
  });
  std::printf("%llx\n", *Holder->Count);
}

/// It reads only the second of two open files that have the same name.
static void sameNames(Word) {
  Loop Main;
  FILE *const First = std::fopen("/bin/sh", "r");
  FILE *const Second = std::fopen("/bin/sh", "r");
  Main.run(
      [&] { mix<<<1, 1>>>(Main.State.To, Main.State.To, std::fgetc(Second)); });
  std::printf("%ld %ld\n", std::ftell(First), std::ftell(Second));
}

static void carriesUnseen(Word Kind) {
  std::ios::sync_with_stdio(Kind != 7);
  auto *const Results = static_cast<Word *>(std::calloc(101, sizeof(Word)));
  carryUnseen(Kind, Results);
  std::cout << Results[9] << std::endl;
  std::free(Results);
}

static void carries(Word Kind) {
  Word Outer = 0;
  if (has("ASSUME"))
    cuint_assume_named();
  if (has("EXCLUDE"))
    cuint_exclude_memory(&Global, sizeof Global, CUINT_AT_MARKS);
  carry(Kind, &Outer);
  std::cout << Outer << '\n';
}

/// It asks CUDA questions in its set-up, and times all but its first trips.
static void timed(Word) {
  size_t Free = 0, Total = 0;
  CHECK(cudaMemGetInfo(&Free, &Total));
  Loop Main;
  cudaEvent_t Start = nullptr, End = nullptr, Warm = nullptr;
  for (cudaEvent_t *Event : {&Start, &End, &Warm})
    CHECK(cudaEventCreate(Event));
  const auto Since = [&](cudaEvent_t Event) {
    float Time = 0;
    CHECK(cudaEventRecord(End));
    CHECK(cudaEventSynchronize(End));
    CHECK(cudaEventElapsedTime(&Time, Event, End));
    return Time;
  };
  CHECK(cudaEventRecord(Start));
  mix<<<1, 1>>>(Main.State.From, Main.State.From, Total);
  stopPoint(1000);
  Since(Start);
  Main.run([&] {
    if (Main.State.Trip == 5)
      CHECK(cudaEventRecord(Warm));
    if (Main.State.Trip == 10) {
      CHECK(cudaDeviceSynchronize());
      nap(200);
    }
  });
  std::printf("%d\n", Since(Warm) >= 200);
}

/// It saves, works on the host, and stops itself: twice, the last at its end.
static void ownStops(Word) {
  Loop Main;
  std::vector<Word> Elsewhere(100);
  Word *Next = Elsewhere.data();
  cuint_state("next", &Next, sizeof Next);
  Main.run([&] {
    Next += has("STRAY");
    if (Main.State.Trip % 50 != 49)
      return;
    firstOf(Main.State.To);
    cuint_request_snapshot();
    nap(100);
    cuint_request_stop();
  });
}

/// Its last TAIL ms have launches, but no marks.
static void tail(Word) {
  cuint_set_interval(300);
  Loop Main;
  Main.run([] { nap(numberFrom("NAP", 0)); });
  for (long Left = numberFrom("TAIL", 0); Left > 0; Left -= 10) {
    mix<<<1, 1>>>(Main.State.From, Main.State.From, Left);
    nap(10);
  }
  printChecksum(Main.State.From, BinCount);
}

static void badState(Word Kind) {
  Word Value = 0;
  cuint_state("a", &Value, sizeof Value);
  cuint_state(Kind == 1 ? "a" : "b",
              Kind == 2   ? deviceZeros(1)
              : Kind == 3 ? nullptr
                          : &Value,
              sizeof Value);
}

static void requests(Word) {
  Word *Bins = deviceZeros(BinCount);
  std::fprintf(stderr, "from snapshot %llu\n", cuint_resumed_snapshot());
  cuint_on_snapshot(
      [](Word Number, void *Data) {
        std::fprintf(stderr, "snapshot %llu sees %llx\n", Number,
                     firstOf(static_cast<Word *>(Data)));
        if (has("LAUNCH"))
          count<<<1, 1>>>(static_cast<Word *>(Data));
      },
      Bins);
  cuint_on_durable(
      [](Word Number, void *) {
        std::fprintf(stderr, "durable %llu\n", Number);
        if (has("STOP_IN_CALLBACK"))
          cuint_request_stop();
      },
      nullptr);
  for (int Step = 0; Step < 10; ++Step) {
    mix<<<1, 1>>>(Bins, Bins, Step + 1);
    const Word Value = firstOf(Bins);
    if (!cuint_is_catching_up())
      std::fprintf(stderr, "step %d has %llx\n", Step, Value);
    if (Step == 2)
      cuint_request_snapshot();
    if (Step == 4 || Step == 7)
      cuint_request_stop();
  }
  printChecksum(Bins, BinCount);
}

static void interval(Word) {
  cuint_set_interval(-1);
  cuint_set_interval(0.01);
  Word *Bins = newBins();
  tally<<<longGrid(), 4>>>(Bins, 1);
  printChecksum(Bins, BinCount);
}

static void cancel(Word) {
  Linked *Head = reinterpret_cast<Linked *>(newBins());
  const Linked Value{nullptr, newBins(), 0};
  CHECK(cudaMemcpy(Head, &Value, sizeof Value, cudaMemcpyDefault));
  std::printf("%g %d ", cuint_progress(), cuint_cancel_kernel());
  std::thread Monitor([] {
    while (cuint_progress() < 0.1)
      nap(1);
    std::printf("%d ", cuint_cancel_kernel());
  });
  const dim3 Grid = longGrid();
  tallyThrough<<<Grid, 4>>>(Head, 4 * Slow);
  CHECK(cudaDeviceSynchronize());
  Monitor.join();
  const Word Ran = firstOf(&Head->Blocks);
  const Word All = Word{Grid.x} * Grid.y * Grid.z;
  tallyThrough<<<5, 4>>>(Head, 0);
  std::printf("%d %llu\n", 10 * Ran >= All && Ran < All,
              firstOf(&Head->Blocks) - Ran);
  if (has("THEN_LOOP"))
    loop(1);
  stopPoint(0);
}

/// Another thread cancels the kernel while this one waits for a snapshot, which
/// is behind the writing of an earlier one.
static void cancelBeforeSnapshot(Word) {
  tally<<<longGrid(), 4>>>(newBins(), 1);
  cuint_request_snapshot();
  cudaStreamQuery(nullptr);
  cuint_request_snapshot();
  std::thread Monitor([] {
    nap(50);
    std::printf("%d\n", cuint_cancel_kernel());
  });
  CHECK(cudaDeviceSynchronize());
  Monitor.join();
}

/// One long launch that follows pointers which the host has put in managed
/// memory.
static void linked(Word) {
  Linked *Head = managed<Linked>(1);
  Word *Arrays[2] = {managed<Word>(BinCount), newPinned()};
  CHECK(cudaFree(managed<Word>(1)));
  *Head = {"label", Arrays[has("PINNED")], Word(numberFrom("INPUT", 0))};
  std::atomic<bool> Over{!has("BUSY")};
  std::thread Other([&] {
    while (!Over)
      nap(1);
  });
  if (Over)
    Other.join();
  tallyThrough<<<longGrid(), 4>>>(Head, Slow);
  printChecksum(Head->Bins, BinCount);
  std::printf("%s %llu\n", Head->Label, Head->Blocks);
  if (!Over.exchange(true))
    Other.join();
}

/// No mark, and over a second of work in TRIPS launches.
static void waves(Word) {
  const long Trips = numberFrom("TRIPS", 600);
  Word *Bins = newBins();
  const dim3 All = longGrid();
  const dim3 Grid(All.x * All.y * All.z / Trips * 3);
  for (long Trip = 0; Trip < Trips; ++Trip)
    tally<<<Grid, 4>>>(Bins, Trip);
  printChecksum(Bins, BinCount);
}

// The runtime does not see this allocate.
cudaError_t unseenMalloc(Word **, size_t) asm("__real_cudaMalloc")
    __attribute__((weak));

/// It counts words, where bytes are wanted.
static void includesPart(Word) {
  Word *Bins = nullptr;
  CHECK(unseenMalloc ? unseenMalloc(&Bins, BinBytes)
                     : cudaMalloc(&Bins, BinBytes));
  cuint_include_memory(Bins + 1, BinCount);
  CHECK(cudaMemset(Bins, 0, BinBytes));
  tally<<<longGrid(), 4>>>(Bins, 1);
  printChecksum(Bins, BinCount);
}

static void either(Word Which) {
  Word *Arrays[2] = {managed<Word>(BinCount), managed<Word>(BinCount)};
  tally<<<longGrid(), 4>>>(Arrays[Which % 2], 1);
  printChecksum(Arrays[0], BinCount);
}

int main(int Count, char **Words) {
  if (!has("THREAD_LOCAL"))
    cuint_exclude_memory(&OfThread, sizeof OfThread, CUINT_AT_MARKS);
  return runScenario({{"loop", loop},
                      {"left-over", leftOver},
                      {"long-trips", longTrips},
                      {"downloads", downloads},
                      {"pool", pool},
                      {"grows", grows},
                      {"lazy", lazy},
                      {"static-local", staticLocal},
                      {"changes-graph", changesGraph},
                      {"late-array", lateArray},
                      {"after-reset", afterReset},
                      {"two-loops", twoLoops},
                      {"ends-replay", endsReplay},
                      {"addresses", addresses},
                      {"seeded", seeded},
                      {"threads", threads},
                      {"excluded", excluded},
                      {"reused", reused},
                      {"halo", halo},
                      {"cursor", cursor},
                      {"shadowed", shadowed},
                      {"carries", carries},
                      {"carries-unseen", carriesUnseen},
                      {"carries-elsewhere", carriesElsewhere},
                      {"same-names", sameNames},
                      {"pins-heap", pinsHeap},
                      {"points-from-saved", pointsFromSaved},
                      {"includes-part", includesPart},
                      {"warm-up", warmUp},
                      {"timed", timed},
                      {"own-stops", ownStops},
                      {"tail", tail},
                      {"bad-state", badState},
                      {"requests", requests},
                      {"interval", interval},
                      {"cancel", cancel},
                      {"cancel-before-snapshot", cancelBeforeSnapshot},
                      {"linked", linked},
                      {"waves", waves},
                      {"either", either}},
                     Count, Words);
}
