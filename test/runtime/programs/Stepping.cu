// Programs of many launches, which run on the stand-in and on a GPU. Each has
// stop points from 0 to 99.
#include "RandomProgram.cuh"

#include <atomic>
#include <condition_variable>
#include <dlfcn.h>
#include <future>
#include <poll.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/times.h>
#include <thread>

extern "C" double omp_get_wtime();
// The runtime has one, which serves where no MPI is linked.
extern "C" double MPI_Wtime() __attribute__((weak));

using namespace std::chrono_literals;
using Steady = std::chrono::steady_clock;

constexpr size_t Count = PinnedCount;

static void step(Word *Values, Word Drive, cudaStream_t Stream = nullptr,
                 int Ticks = 0) {
  advance<<<4, 1, 0, Stream>>>(Values, Count, Drive, Ticks);
}

static Word firstOf(const Word *Values) {
  Word First = 0;
  CHECK(cudaMemcpy(&First, Values, sizeof First, cudaMemcpyDeviceToHost));
  return First;
}

/// Calls Body a hundred times with an array, whose checksum it then prints.
template <typename Callable> static void forEachStep(Callable Body) {
  Word *Values = deviceZeros(Count);
  for (int Step = 0; Step < 100; ++Step) {
    stopPoint(Step);
    Body(Values, Step);
  }
  printChecksum(Values, Count);
}

static cudaStream_t newStream() {
  cudaStream_t Stream = nullptr;
  CHECK(cudaStreamCreateWithFlags(&Stream, cudaStreamNonBlocking));
  return Stream;
}

static cudaEvent_t newEvent() {
  cudaEvent_t Event = nullptr;
  CHECK(cudaEventCreate(&Event));
  return Event;
}

/// Seed goes into step 70 alone, and each step prints what it has downloaded.
static void timeSteps(Word Seed) {
  Word Drive = 0;
  forEachStep([&](Word *Values, int Step) {
    for (int Inner = 0; Inner < 250; ++Inner)
      step(Values, Drive + (Step == 70 ? Seed : 0));
    std::printf("%d %llx\n", Step, Drive = firstOf(Values));
  });
}

static void noDownloads(Word Launches) {
  forEachStep([&](Word *Values, int Step) {
    for (Word Inner = 0; Inner < Launches; ++Inner)
      step(Values, Step);
  });
}

static void largeDownloads(Word) {
  std::vector<Word> Host(1 << 14);
  Word *Field = deviceZeros(Host.size());
  forEachStep([&](Word *Values, int) {
    step(Field, 1);
    CHECK(cudaMemcpy(Host.data(), Field, Host.size() * sizeof(Word),
                     cudaMemcpyDefault));
    step(Values, Host[5]);
  });
}

/// The source of each upload is set after the call, while a callback holds the
/// stream.
static void heldUpload(Word Seed) {
  static std::atomic<int> Released, Passed;
  static Word Seen;
  const cudaStream_t Stream = newStream();
  Word *Pinned = newPinned();
  forEachStep([&](Word *Values, int Step) {
    // Loading a kernel waits for the device, so do that first.
    step(Values, 0);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaLaunchHostFunc(
        Stream,
        [](void *) {
          for (const int Turn = ++Passed; Released < Turn;)
            std::this_thread::yield();
        },
        nullptr));
    CHECK(cudaMemcpyAsync(Values + 1, Pinned, sizeof(Word), cudaMemcpyDefault,
                          Stream));
    CHECK(cudaMemcpyAsync(Pinned + 1, Values + 1, 2 * sizeof(Word),
                          cudaMemcpyDefault, Stream));
    CHECK(cudaLaunchHostFunc(
        Stream,
        [](void *Host) {
          Seen = Seen * 3 + static_cast<Word *>(Host)[1] +
                 static_cast<Word *>(Host)[2];
        },
        Pinned));
    Pinned[0] = Step == 20 ? Seed : Step;
    Pinned[1] = 0;
    ++Released;
    CHECK(cudaStreamSynchronize(Stream));
    std::printf("%d %llx\n", Step, Seen);
  });
}

/// Prints "consistent" if the GPU has had, at each step, what Read gives the
/// host.
template <typename Callable>
static void withReadings(Callable Read, void (*Then)() = [] {}) {
  const Word Early = Read();
  Word *Cells = deviceZeros(100);
  std::vector<Word> Given;
  for (int Step = 0; Step < 100; ++Step) {
    stopPoint(Step);
    setFlag<<<1, 1>>>(Cells + Step, Given.emplace_back(Early + Read()));
    Then();
  }
  std::vector<Word> Got(100);
  CHECK(cudaMemcpy(Got.data(), Cells, 100 * sizeof(Word), cudaMemcpyDefault));
  std::puts(Got == Given ? "consistent" : "mixed");
}

static void clocks(Word) {
  withReadings([] {
    timespec Monotonic{}, Raw{}, Utc{};
    timeval Day{};
    rusage Used{};
    tms Ticks{};
    clock_gettime(CLOCK_MONOTONIC, &Monotonic);
    clock_gettime(CLOCK_MONOTONIC_RAW, &Raw);
    timespec_get(&Utc, TIME_UTC);
    gettimeofday(&Day, nullptr);
    getrusage(RUSAGE_SELF, &Used);
    return Monotonic.tv_nsec + Raw.tv_nsec + Utc.tv_nsec + Day.tv_usec +
           Used.ru_utime.tv_usec + times(&Ticks) + time(nullptr) + clock() +
           Steady::now().time_since_epoch().count() +
           std::chrono::system_clock::now().time_since_epoch().count() +
           Word(omp_get_wtime() * 1e6) + Word(MPI_Wtime() * 1e6) +
           std::random_device()();
  });
}

static void questions(Word) {
  const cudaEvent_t Start = newEvent(), End = newEvent();
  withReadings([&] {
    size_t Free = 0, Total = 0;
    float Time = 0;
    CHECK(cudaMemGetInfo(&Free, &Total));
    CHECK(cudaEventRecord(Start));
    CHECK(cudaEventRecord(End));
    CHECK(cudaEventSynchronize(End));
    CHECK(cudaEventElapsedTime(&Time, Start, End));
    return Free + Word(Time * 1e6);
  });
}

/// Counts its polls, which differ from run to run.
static void polling(Word) {
  const cudaEvent_t Done = newEvent();
  Word *Values = deviceZeros(Count);
  withReadings([&] {
    Word Polls = 0;
    step(Values, 1, nullptr, Slow / 4);
    CHECK(cudaEventRecord(Done));
    while (cudaEventQuery(Done) == cudaErrorNotReady)
      Polls += Steady::now().time_since_epoch().count() % 7;
    for (const auto End = Steady::now() + 2ms; Steady::now() < End;)
      ++Polls;
    return Polls;
  });
}

static double trueSeconds() {
  timespec Now{};
  syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &Now);
  return Now.tv_sec + Now.tv_nsec / 1e9;
}

/// Prints how many of its sleeps between polls took place.
static void sleepyPolling(Word) {
  Word *Bins = deviceZeros(BinCount);
  int Polls = 0, Slept = 0;
  tally<<<longGrid(), 4>>>(Bins, 1);
  for (; cudaStreamQuery(nullptr) == cudaErrorNotReady; ++Polls) {
    const double Before = trueSeconds();
    std::this_thread::sleep_for(50ms);
    Slept += trueSeconds() - Before >= 0.05;
  }
  setFlag<<<1, 1>>>(Bins, Polls);
  stopPoint(0);
  std::printf("%d %d\n", Polls, Slept);
}

/// Prints the seconds from before a pause to after the stop point, by several
/// clocks. Then prints how long some waits of a tenth of a second truly take.
static void elapsed(Word) {
  const cudaEvent_t Start = newEvent(), End = newEvent();
  Word *Values = deviceZeros(Count);
  const auto Began = Steady::now();
  const auto Date = std::chrono::system_clock::now();
  CHECK(cudaEventRecord(Start));
  CHECK(cudaEventSynchronize(Start));
  step(Values, 1);
  nap(numberFrom("STOP_AT", -1) == 0 ? 500 : 0);
  step(Values, 2);
  stopPoint(0);
  float Time = 0;
  CHECK(cudaEventRecord(End));
  CHECK(cudaEventSynchronize(End));
  CHECK(cudaEventElapsedTime(&Time, Start, End));
  using Seconds = std::chrono::duration<double>;
  std::printf("%f %f %f\n", Seconds(Steady::now() - Began).count(),
              Seconds(std::chrono::system_clock::now() - Date).count(),
              Time / 1000);

  const auto Measure = [](auto Wait) {
    const double Before = trueSeconds();
    Wait();
    std::printf("%f ", trueSeconds() - Before);
  };
  std::timed_mutex Taken;
  std::promise<void> Never;
  std::thread([&] { Taken.lock(); }).join();
  Measure([&] { Taken.try_lock_for(100ms); });
  Measure(
      [&] { Taken.try_lock_until(std::chrono::system_clock::now() + 100ms); });
  Measure([&] { Never.get_future().wait_for(100ms); });
  Measure([] {
    const int64_t Due = (Steady::now() + 100ms).time_since_epoch().count();
    const itimerspec Once{{}, {Due / 1000000000, Due % 1000000000}};
    pollfd Timer{timerfd_create(CLOCK_MONOTONIC, 0), POLLIN, 0};
    timerfd_settime(Timer.fd, TFD_TIMER_ABSTIME, &Once, nullptr);
    poll(&Timer, 1, -1);
  });
}

/// Prints whether the host got on while the kernel ran, and what an event
/// behind it told.
static void overlap(Word) {
  const cudaEvent_t Done = newEvent();
  Word *Bins = deviceZeros(BinCount);
  tally<<<longGrid(), 4>>>(Bins, 1);
  CHECK(cudaEventRecord(Done));
  std::printf("%d %d\n", cudaEventQuery(Done), cudaStreamQuery(nullptr));
  std::printf("%d\n", cudaGetLastError());
  while (cudaEventQuery(Done) == cudaErrorNotReady) {
  }
  std::printf("%d\n", cudaStreamQuery(nullptr));
  printChecksum(Bins, BinCount);
}

static void twoDevices(Word Seed) {
  Word *Bins[2];
  for (int Round = 0; Round < 3; ++Round) {
    for (int Device = 0; Device < 2; ++Device) {
      CHECK(cudaSetDevice(Device));
      if (Round == 0)
        Bins[Device] = deviceZeros(BinCount);
      tally<<<Round == 1 ? longGrid() : 9, 4>>>(Bins[Device], Seed + Device);
    }
    stopPoint(Round);
    CHECK(cudaMemcpyPeer(Bins[1] + Round, 1, Bins[0], 0, 9 * sizeof(Word)));
  }
  printChecksum(Bins[1], BinCount);
}

/// Each of two threads allocates, launches and copies on a GPU of its own.
static void threadPerDevice(Word Seed) {
  const auto Work = [Seed](int Device) {
    CHECK(cudaSetDevice(Device));
    Word *Bins = deviceZeros(BinCount);
    for (int Round = 0; Round < 40; ++Round) {
      Word *Scratch = deviceZeros(Count);
      step(Scratch, Round);
      tally<<<9, 4>>>(Bins, Seed + Device + firstOf(Scratch));
      CHECK(cudaFree(Scratch));
    }
    return checksumOf(Bins, BinCount);
  };
  std::future<Word> Other = std::async(std::launch::async, Work, 1);
  const Word Own = Work(0);
  std::printf("%llx %llx\n", Own, Other.get());
}

static void texture(Word Seed) {
  const cudaChannelFormatDesc Format = cudaCreateChannelDesc<int>();
  cudaResourceDesc Resource{};
  CHECK(cudaMallocArray(&Resource.res.array.array, &Format, 8, 4));
  const cudaTextureDesc Sampling{};
  cudaTextureObject_t Texture = 0;
  CHECK(cudaCreateTextureObject(&Texture, &Resource, &Sampling, nullptr));
  forEachStep([&](Word *Values, int Step) {
    std::vector<int> Image(32, Step);
    Image[9] = Seed;
    if (Step % 30 == 0)
      CHECK(cudaMemcpy2DToArray(Resource.res.array.array, 0, 0, Image.data(),
                                32, 32, 4, cudaMemcpyHostToDevice));
    sample<<<Step == 50 ? longGrid() : 20, 4>>>(Values, Texture,
                                                Step == 50 ? Slow : 0);
  });
}

/// A consumer spins until a later launch, on another stream, lets it go.
static void relay(Word) {
  const cudaStream_t Consumer = newStream(), Producer = newStream();
  Word *Flag = deviceZeros(1);
  // Loading a kernel waits for the device, so do that first.
  awaitFlag<<<1, 1>>>(Flag, 0);
  setFlag<<<1, 1>>>(Flag, 0);
  CHECK(cudaDeviceSynchronize());
  forEachStep([&](Word *Values, int Step) {
    awaitFlag<<<1, 1, 0, Consumer>>>(Flag, Step + 1);
    stopPoint(100 + Step);
    setFlag<<<1, 1, 0, Producer>>>(Flag, Step + 1);
    CHECK(cudaStreamSynchronize(Consumer));
    step(Values, Step);
    CHECK(cudaDeviceSynchronize());
    nap(Step > 96 ? 50 : 0);
  });
}

/// From step 50 on, a callback is behind a kernel that waits: for another
/// stream if Waits, and else for nothing.
static void callbackBehindKernel(Word Waits) {
  static std::atomic<Word> Weight, Total;
  const cudaStream_t Consumer = newStream(), Producer = newStream();
  Word *Flag = deviceZeros(1);
  // Loading a kernel waits for the device, so do that first.
  awaitFlag<<<1, 1>>>(Flag, 0);
  setFlag<<<1, 1>>>(Flag, 0);
  CHECK(cudaDeviceSynchronize());
  for (Word Step = 0; Step < 100; ++Step) {
    stopPoint(Step);
    if (Step < 50)
      continue;
    awaitFlag<<<1, 1, 0, Consumer>>>(Flag, Waits * Step);
    CHECK(
        cudaLaunchHostFunc(Consumer, [](void *) { Total += Weight; }, nullptr));
    if (Waits != 0) {
      nap(1);
      Weight = Step;
      setFlag<<<1, 1, 0, Producer>>>(Flag, Step);
    }
    CHECK(cudaDeviceSynchronize());
  }
  std::printf("%llu\n", Total.load());
}

/// On each of two devices, a download is behind a kernel that is left alone.
/// If they AreLinked, the first waits for the second.
static void twoPipelines(Word AreLinked) {
  Word *Cells[2], *Pinned = newPinned();
  for (const int Device : {0, 1}) {
    CHECK(cudaSetDevice(Device));
    Cells[Device] = deviceZeros(Count + 1);
  }
  if (AreLinked != 0)
    CHECK(cudaMemcpy(Cells[0], Cells[1], sizeof(Word), cudaMemcpyDefault));
  for (int Step = 0; Step < 100; ++Step) {
    stopPoint(Step);
    for (const int Device : {0, 1}) {
      CHECK(cudaSetDevice(Device));
      if (AreLinked != 0 && Device == 1)
        setFlag<<<1, 1>>>(Cells[0] + Count, Step + 1);
      else
        addAfterFlag<<<1, 1>>>(Cells[Device], Cells[Device] + Count,
                               AreLinked * (Step + 1));
      CHECK(cudaMemcpyAsync(Pinned + Device, Cells[Device], sizeof(Word),
                            cudaMemcpyDefault));
    }
    for (const int Device : {0, 1}) {
      CHECK(cudaSetDevice(Device));
      CHECK(cudaDeviceSynchronize());
    }
  }
  std::printf("%llx\n", Pinned[0] + Pinned[1]);
}

/// An allocation fails while much freed memory is in the pool.
static void failsBesidePool(Word) {
  void *Pooled = nullptr, *Large = nullptr;
  const cudaStream_t Stream = newStream();
  CHECK(cudaMallocAsync(&Pooled, 80 << 20, Stream));
  Word *Values = deviceZeros(Count);
  CHECK(cudaFreeAsync(Pooled, Stream));
  std::printf("%d\n", cudaMalloc(&Large, size_t{900} << 30));
  cudaGetLastError();
  step(Values, 1);
  noDownloads(1);
}

/// Prints the seconds that a long launch took, by its events and by the host's
/// clock. Another GPU makes a call meanwhile.
static void timedBesideCall(Word) {
  const cudaEvent_t Start = newEvent(), End = newEvent();
  Word *Bins = deviceZeros(BinCount);
  float Time = 0;
  const auto Began = Steady::now();
  CHECK(cudaEventRecord(Start));
  tally<<<longGrid(), 4>>>(Bins, 1);
  CHECK(cudaEventRecord(End));
  CHECK(cudaSetDevice(1));
  deviceZeros(1);
  stopPoint(0);
  CHECK(cudaEventSynchronize(End));
  const std::chrono::duration<double> ByClock = Steady::now() - Began;
  CHECK(cudaEventElapsedTime(&Time, Start, End));
  std::printf("%f %f\n", Time / 1000, ByClock.count());
}

static void errors(Word) {
  forEachStep([](Word *Values, int Step) {
    void *Large = nullptr;
    step(Values, Step);
    if (Step == 10)
      advance<<<1, 4096>>>(Values, 1, 0, 0);
    if (Step == 20)
      std::printf("%d\n", cudaMalloc(&Large, size_t{900} << 30));
    if (Step == 30)
      std::printf("%d\n", cudaMemcpy2D(Values, 8, Values + 50, 8, 16, 2,
                                       cudaMemcpyDefault));
    if (Step % 5 == 4)
      std::printf("%d\n", cudaGetLastError());
  });
}

/// Goes on with less if it cannot have 64 MiB.
static void tryLarge(Word) {
  void *Large = nullptr;
  const cudaError_t Result = cudaMalloc(&Large, 64 << 20);
  std::printf("%d %d\n", Result, cudaGetLastError());
  forEachStep([&](Word *Values, int) { step(Values, Result); });
}

static void allocatesLate(Word) {
  forEachStep([](Word *Values, int Step) {
    if (void *Large = nullptr; Step == 20)
      CHECK(cudaMalloc(&Large, 64 << 20));
    step(Values, Step);
    nap(1);
  });
}

static void fault(Word) {
  Word *Values = deviceZeros(Count);
  step(Values, 1);
  stopPoint(0);
  crash<<<1, 1>>>();
  std::printf("%d\n", cudaDeviceSynchronize());
  nap(100);
  stopPoint(1);
}

static void labelled(Word) {
  auto *OnDevice = reinterpret_cast<Labelled *>(deviceZeros(2));
  Labelled Item{std::getenv("PATH"), 0};
  CHECK(cudaMemcpy(OnDevice, &Item, sizeof Item, cudaMemcpyDefault));
  forEachStep([&](Word *Values, int) {
    bump<<<1, 1>>>(OnDevice);
    CHECK(cudaMemcpy(&Item, OnDevice, sizeof Item, cudaMemcpyDefault));
    step(Values, Item.Count + (Item.Label == std::getenv("PATH")));
  });
}

/// At step 50 it does one of the things that a fast-forward could not repeat.
static void endsReplay(Word Way) {
  Word Pageable[Count];
  Word *Pinned = newPinned();
  auto **Slot = reinterpret_cast<Word **>(deviceZeros(1));
  // With 1, the long launch far outlasts all that comes before it.
  dim3 Grid = longGrid();
  Grid.z *= Way == 1 ? 6 : 1;
  forEachStep([&](Word *Values, int Step) {
    step(Values, Step);
    nap(Step == 0 ? 150 : 0);
    if (Step == 80)
      tally<<<Grid, 4>>>(Values, 1);
    if (Step != 50)
      return;
    Word *Address = nullptr;
    if (Way == 1) {
      CHECK(cudaMallocManaged(&Address, 8));
    } else if (Way == 2) {
      setFlag<<<1, 1>>>(Pinned, 7);
    } else if (Way == 3) {
      CHECK(cudaMemcpy(Slot, &Pinned, sizeof Pinned, cudaMemcpyDefault));
      bumpBehind<<<1, 1>>>(Slot, 0);
    } else if (Way == 4) {
      locate<<<1, 1>>>(Slot);
      CHECK(cudaMemcpy(&Address, Slot, sizeof Address, cudaMemcpyDefault));
    } else if (Way == 5) {
      std::thread([=] { firstOf(Values); }).join();
    } else if (Way == 6) {
      reachForDriver();
    } else if (Way == 7) {
      dlopen(std::getenv("GPU_LIBRARY"), RTLD_LAZY);
    } else if (Way == 8) {
      constexpr int Bias = 1 << 16;
      bumpBehind<<<1, 1>>>(uploadBuried(Pinned - Bias, Pageable), Bias);
    } else if (Way == 9) {
      Pinned[1] = reinterpret_cast<Word>(Pinned);
      CHECK(cudaMemcpyAsync(Slot, Pinned + 1, sizeof(Word), cudaMemcpyDefault));
    } else if (Way == 10) {
      bumpBehind<<<1, 1>>>(uploadBuried(Pageable, Pageable), 0);
    }
    CHECK(cudaMemset(Slot, 0, sizeof(Word)));
    CHECK(cudaDeviceSynchronize());
    step(Values, *Pinned);
  });
}

/// Reads just outside arrays that fill whole pages, as their neighbours come
/// and go.
static void strayReads(Word) {
  for (const size_t Size : {size_t{1} << 19, size_t{5} << 20}) {
    Word *Arrays[3] = {deviceZeros(Size), deviceZeros(Size), deviceZeros(Size)};
    for (const int Index : {0, 2, 1}) {
      readAround<<<1, 1>>>(Arrays[Index], Size);
      std::printf("%llu", firstOf(Arrays[Index]));
      CHECK(cudaFree(Arrays[Index]));
    }
  }
}

/// Only work on the default stream orders the two callbacks.
static void orderedByDefaultStream(Word) {
  static Word Order = 1;
  cudaStream_t First = nullptr, Second = nullptr;
  CHECK(cudaStreamCreateWithFlags(&First, 0));
  CHECK(cudaStreamCreateWithFlags(&Second, 0));
  forEachStep([&](Word *Values, int Step) {
    CHECK(cudaLaunchHostFunc(
        First,
        [](void *) {
          nap(1);
          Order *= 3;
        },
        nullptr));
    if (Step % 2 == 0)
      step(Values, 1);
    else
      CHECK(cudaMemsetAsync(Values, 1, 1));
    CHECK(cudaLaunchHostFunc(Second, [](void *) { Order += 1; }, nullptr));
    CHECK(cudaDeviceSynchronize());
  });
  std::printf("%llx\n", Order);
}

/// The last call before each stop point is a callback that outlasts it.
static void clockBehindCallback(Word) {
  withReadings(
      [] { return Steady::now().time_since_epoch().count(); },
      [] {
        CHECK(cudaLaunchHostFunc(nullptr, [](void *) { nap(2); }, nullptr));
      });
}

/// Waits for each download by watching its buffer, which it then clears.
static void spinOnDownload(Word) {
  volatile Word *Flag = newPinned();
  Word *Cell = deviceZeros(1);
  forEachStep([&](Word *Values, int Step) {
    setFlag<<<1, 1>>>(Cell, Step + 1);
    CHECK(cudaMemcpyAsync(const_cast<Word *>(Flag), Cell, sizeof(Word),
                          cudaMemcpyDefault));
    while (*Flag == 0) {
    }
    const Word Seen = *Flag;
    *Flag = 0;
    step(Values, Seen);
  });
}

/// Watches the last word of a large download of so many Rows, and marks it.
static void marksDownload(Word Rows) {
  Word *Pinned = newPinned(), *Cells = deviceZeros(Count), Sum = 0;
  volatile Word *Last = Pinned + Count - 1;
  const size_t Pitch = Count / Rows * sizeof(Word);
  forEachStep([&](Word *, int Step) {
    const Word Wanted = Step + 1;
    setFlag<<<1, 1>>>(Cells + Count - 1, Wanted);
    CHECK(cudaMemcpy2DAsync(Pinned, Pitch, Cells, Pitch, Pitch, Rows,
                            cudaMemcpyDefault));
    while (*Last % 1000 != Wanted) {
    }
    Sum += *Last;
    *Last = Wanted + 1000;
  });
  std::printf("%llu\n", Sum);
}

/// Asks about an event on an idle stream while a long kernel runs on another.
static void eventBesideLaunch(Word) {
  const cudaStream_t Busy = newStream(), Idle = newStream();
  const cudaEvent_t Early = newEvent();
  Word *Bins = deviceZeros(BinCount);
  float Time = 0;
  CHECK(cudaDeviceSynchronize());
  tally<<<longGrid(), 4, 0, Busy>>>(Bins, 1);
  CHECK(cudaEventRecord(Early, Idle));
  while (cudaEventQuery(Early) == cudaErrorNotReady) {
  }
  CHECK(cudaEventElapsedTime(&Time, Early, Early));
  stopPoint(0);
  printChecksum(Bins, BinCount);
}

static void fewerSteps(Word Steps) {
  Word *Values = deviceZeros(Count);
  for (Word Step = 0; Step < Steps; ++Step) {
    stopPoint(Step);
    step(Values, 1);
  }
}

static void seededOnWorker(Word) {
  std::thread([] { fewerSteps(1 + time(nullptr) % 2); }).join();
}

static void manyLabels(Word) {
  const std::vector<Labelled> Items(70000, {std::getenv("PATH"), 0});
  CHECK(cudaMemcpy(deviceZeros(2 * Items.size()), Items.data(),
                   Items.size() * sizeof(Labelled), cudaMemcpyDefault));
}

static void afterReset(Word) {
  step(deviceZeros(Count), 1);
  CHECK(cudaDeviceReset());
  noDownloads(1);
}

/// The main thread's download waits for a kernel that only another thread lets
/// go.
static void releasedByHelper(Word) {
  const cudaStream_t Consumer = newStream(), Helper = newStream();
  Word *Flag = deviceZeros(1), *One = newPinned(), Seen = 0;
  *One = 1;
  CHECK(cudaDeviceSynchronize());
  awaitFlag<<<1, 1, 0, Consumer>>>(Flag, 1);
  std::thread Other([=] {
    nap(300);
    CHECK(cudaMemcpyAsync(Flag, One, sizeof(Word), cudaMemcpyDefault, Helper));
  });
  CHECK(cudaMemcpyAsync(&Seen, Flag, sizeof Seen, cudaMemcpyDefault, Consumer));
  Other.join();
  std::printf("%llu\n", Seen);
}

/// When a sleep is cut short, it tells its kernel, or with Quits it gives up.
static void interruptedSleep(Word Quits) {
  forEachStep([&](Word *Values, int Step) {
    if (Step == 50)
      std::fputs("sleeping\n", stderr);
    const bool Cut = Step == 50 && usleep(400000) != 0;
    if (Cut && Quits != 0)
      std::exit(1);
    step(Values, Cut);
  });
}

static void ticking(Word) {
  const itimerval Often{{0, 1500}, {0, 1500}};
  std::signal(SIGALRM, [](int) { Steady::now(); });
  setitimer(ITIMER_REAL, &Often, nullptr);
  // The handler runs before the first GPU call, too.
  nap(getpid() % 2 * 5);
  withReadings([] {
    nap(1);
    return Steady::now().time_since_epoch().count();
  });
}

static void blocksSignal(Word) {
  sigset_t Report;
  sigemptyset(&Report);
  sigaddset(&Report, SIGUSR1);
  sigprocmask(SIG_BLOCK, &Report, nullptr);
  std::signal(SIGUSR1, [](int) {});
  withReadings([] { return Steady::now().time_since_epoch().count(); });
}

static void hugeDownloads(Word) {
  std::vector<Word> Host(1 << 19);
  Word *Field = deviceZeros(Host.size());
  forEachStep([&](Word *Values, int) {
    step(Values, 1);
    CHECK(cudaMemcpy(Host.data(), Field, Host.size() * sizeof(Word),
                     cudaMemcpyDefault));
  });
}

/// A second thread makes its first call, on that Device, while the main one
/// waits for the GPU in order to supervise a launch.
static void joinedInMidLaunch(Word Device) {
  Word *Bins = deviceZeros(BinCount), *Values = deviceZeros(Count);
  // Launches that repeat a short one are soon left to run free, so the last of
  // these keeps the GPU busy.
  for (int Repeat = 0; Repeat <= 100; ++Repeat)
    step(Values, 1, nullptr, Repeat == 100 ? 150 * Slow : Repeat);
  std::thread Other([=] {
    nap(30);
    CHECK(cudaSetDevice(Device));
    void *Memory = nullptr;
    CHECK(cudaMalloc(&Memory, 1));
  });
  tally<<<longGrid(), 4>>>(Bins, 1);
  Other.join();
  printChecksum(Bins, BinCount);
}

static void exitInHandler(Word) {
  std::signal(SIGUSR1, [](int) { std::exit(0); });
  noDownloads(1);
}

int main(int Count, char **Words) {
  return runScenario({{"random", [](Word Seed) { RandomProgram(Seed).run(); }},
                      {"time-steps", timeSteps},
                      {"no-downloads", noDownloads},
                      {"large-downloads", largeDownloads},
                      {"held-upload", heldUpload},
                      {"clocks", clocks},
                      {"questions", questions},
                      {"polling", polling},
                      {"sleepy-polling", sleepyPolling},
                      {"elapsed", elapsed},
                      {"overlap", overlap},
                      {"two-devices", twoDevices},
                      {"thread-per-device", threadPerDevice},
                      {"texture", texture},
                      {"relay", relay},
                      {"callback-behind-kernel", callbackBehindKernel},
                      {"two-pipelines", twoPipelines},
                      {"fails-beside-pool", failsBesidePool},
                      {"timed-beside-call", timedBesideCall},
                      {"errors", errors},
                      {"try-large", tryLarge},
                      {"allocates-late", allocatesLate},
                      {"fault", fault},
                      {"labelled", labelled},
                      {"ends-replay", endsReplay},
                      {"stray-reads", strayReads},
                      {"ordered-by-default-stream", orderedByDefaultStream},
                      {"clock-behind-callback", clockBehindCallback},
                      {"spin-on-download", spinOnDownload},
                      {"marks-download", marksDownload},
                      {"event-beside-launch", eventBesideLaunch},
                      {"fewer-steps", fewerSteps},
                      {"seeded-on-worker", seededOnWorker},
                      {"many-labels", manyLabels},
                      {"after-reset", afterReset},
                      {"released-by-helper", releasedByHelper},
                      {"interrupted-sleep", interruptedSleep},
                      {"ticking", ticking},
                      {"blocks-signal", blocksSignal},
                      {"huge-downloads", hugeDownloads},
                      {"joined-in-mid-launch", joinedInMidLaunch},
                      {"exit-in-handler", exitInHandler}},
                     Count, Words);
}
