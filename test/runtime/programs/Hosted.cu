// Programs for process images. Each says on standard error that it has begun,
// and tells its steps there. While a file "hold-N" exists in the directory in
// which it started, it waits before step N.
#include "Harness.cuh"

#include "HostParts.h"
#include "Hosted.cuh"

#include <filesystem>
#include <glob.h>
#include <iostream>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

/// So many that they are set aside for an image.
constexpr size_t CellCount = 5 << 20;
constexpr Word StepCount = 100;

static const std::string Start = std::filesystem::current_path();

static void awaitTurn(Word Number) {
  std::fprintf(stderr, "step %llu\n", Number);
  while (access((Start + "/hold-" + std::to_string(Number)).c_str(), F_OK) == 0)
    nap(2);
}

static void runSteps(const std::vector<parts::Step> &Steps, size_t Count = 16) {
  Word *const Cells = deviceZeros(Count), Sum = 0;
  for (Word Number = 0; Number < StepCount; ++Number) {
    awaitTurn(Number);
    for (const parts::Step &Each : Steps)
      Sum = Sum * 1000003 + Each(Number);
    Word Cell = 0, Index = Number * 104729 % Count;
    stirCell<<<1, 1>>>(Cells, Index, Sum + 1);
    CHECK(cudaMemcpy(&Cell, Cells + Index, sizeof Cell, cudaMemcpyDefault));
    std::printf("%llu: %llx\n", Number, Cell);
    if (Number % 7 == 0)
      std::fflush(stdout);
    nap(inputFrom("SLURM_PACE", 0));
  }
  for (const parts::Step &Each : Steps)
    std::printf("%llx\n", Each(parts::Last));
  printChecksum(Cells, Count);
}

/// Runs the parts that PARTS names, or else some that the seed chooses.
static void someParts(Word Seed) {

  std::mt19937_64 Random(Seed);
  std::vector<parts::Step> Steps;
  for (const auto &[Name, SetUp] : parts::All)
    if (has("PARTS")
            ? std::strstr(std::getenv("PARTS"), Name.c_str()) != nullptr
            : Random() % 3 != 0)
      Steps.push_back(SetUp(Seed));
  runSteps(Steps, Seed % 2 == 0 ? CellCount : 16);
}

static void simple(Word) { runSteps({}); }
static void large(Word) { runSteps({}, CellCount); }

/// Replaces managed arrays of many sizes as it goes. The table of them is
/// managed too, and both the host and the GPU write them.
static void managed(Word) {
  const std::vector<size_t> Counts{1, 70, 600, 150000, 2200000, 3, 1900000};
  Word **Table = nullptr;
  CHECK(cudaMallocManaged(&Table, Counts.size() * sizeof(Word *)));
  std::fill_n(Table, Counts.size(), nullptr);
  const auto Replace = [&](size_t Index) {
    CHECK(cudaFree(Table[Index]));
    const size_t Size = Counts[Index] * sizeof(Word);
    CHECK(cudaMallocManaged(&Table[Index], Size));
    Table[Index][Counts[Index] - 1] = Index;
    CHECK(cudaStreamAttachMemAsync(nullptr, Table[Index], Size,
                                   cudaMemAttachGlobal));
#if CUDART_VERSION >= 13000
    CHECK(cudaMemAdvise(Table[Index], Size, cudaMemAdviseSetReadMostly,
                        {cudaMemLocationTypeDevice, 0}));
#endif
  };
  for (size_t Index = 0; Index < Counts.size(); ++Index)
    Replace(Index);
  runSteps({[&](Word Number) {
    Word Sum = 0;
    for (size_t Index = 0; Index < Counts.size(); ++Index) {
      stirCell<<<1, 1>>>(Table[Index], Counts[Index] - 1, Number);
      CHECK(cudaDeviceSynchronize());
      Sum = Sum * 31 + Table[Index][Counts[Index] - 1]++;
    }
    if (Number % 9 == 0)
      Replace(Number % Counts.size());
    return Sum;
  }});
#if CUDART_VERSION >= 13000
  int IsReadMostly = 0;
  CHECK(cudaMemRangeGetAttribute(&IsReadMostly, sizeof IsReadMostly,
                                 cudaMemRangeAttributeReadMostly, Table[3],
                                 Counts[3] * sizeof(Word)));
  EXPECT(IsReadMostly != 0);
#endif
}

static void downloads(Word) {
  Word *const Field = deviceZeros(1 << 20);
  std::vector<Word> Copy(1 << 20);
  runSteps({[&](Word Number) {
    stirCell<<<1, 1>>>(Field, 7, Number);
    CHECK(cudaMemcpy(Copy.data(), Field, 8 << 20, cudaMemcpyDefault));
    return Copy[7];
  }});
}

/// Its input comes from a file, a variable and standard input.
static void inputs(Word) {
  Word Sum = inputFrom("FACTOR", 1), Next = 0;
  for (std::ifstream File("input.txt"); File >> Next;)
    Sum = Sum * 31 + Next;
  while (has("FROM_STDIN") && std::cin >> Next)
    Sum = Sum * 31 + Next;
  runSteps({[Sum](Word Number) {
    if (Number == 30 && has("OVERWRITES"))
      std::ofstream("input.txt") << Sum;
    return Sum;
  }});
}

/// It has an input that it opens for writing too, as Fortran does, one that may
/// be missing, a directory of more, and one that it reads in each step.
static void sundryInputs(Word) {
  Word Deck = 0, Extra = 0;
  glob_t Found{};
  std::fstream Kept("input.txt");
  Kept >> Deck;
  std::ifstream("optional.txt") >> Extra;
  glob("more/*", 0, nullptr, &Found);
  runSteps({[&](Word) {
    EXPECT(std::ifstream("control.txt"));
    return Deck + Extra + Found.gl_pathc;
  }});
}

/// Waits for its turn in the middle of a sort, without a system call.
static void sorts(Word) {
  static std::atomic<bool> IsFree;
  int Pair[2] = {};
  deviceZeros(1);
  std::thread Keeper([] { awaitTurn(200), IsFree = true; });
  std::qsort(Pair, 2, sizeof *Pair, [](const void *, const void *) {
    while (!IsFree) {
    }
    return 0;
  });
  Keeper.join();
  runSteps({});
}

/// After some steps it starts a child, and then a long launch.
static void childThenLaunch(Word Seed) {
  Word *const Bins = deviceZeros(BinCount);
  runSteps({});
  FILE *const Child = popen("cat", "w");
  fillBins<<<longGrid(), 4>>>(Bins, Seed);
  printChecksum(Bins, BinCount);
  pclose(Child);
}

static void bulky(Word) {
  const std::vector<char> Host((1 << 30) + 1, 1);
  runSteps({[&](Word Number) { return Host[Number % Host.size()]; }});
}

/// No rerun has its input.
static void unrepeatable(Word) {
  const Word Seed = getpid(), *Value = deviceZeros(1);
  stirCell<<<1, 1>>>(const_cast<Word *>(Value), 0, Seed);
  runSteps({});
  std::puts(checksumOf(Value, 1) == Seed ? "consistent" : "mixed");
}

static void redirected(Word) {
  std::puts("before"), std::fflush(stdout);
  EXPECT(std::freopen("printed.txt", "w", stdout));
  runSteps({});
}

/// It has a log that goes nowhere, and mutes its output for some steps.
static void muted(Word) {
  FILE *const Log = std::fopen("/dev/null", "w");
  const int Loud = dup(STDOUT_FILENO);
  runSteps({[=](Word Number) {
    std::fputs("not for the output\n", Log);
    std::fflush(nullptr);
    if (Number == 10 || Number == 30)
      dup2(Number == 10 ? fileno(Log) : Loud, STDOUT_FILENO);
    return Number;
  }});
}

/// Writes to copies of both its streams, which it makes as COPY says.
static void copies(Word) {
  // On a terminal, the lines would come in another order.
  std::setvbuf(stdout, nullptr, _IOFBF, BUFSIZ);
  const std::string How = std::getenv("COPY");
  const auto Copy = [&](int From, const char *Name) {
    return How == "dup"     ? dup(From)
           : How == "dup2"  ? dup2(From, 40 + From)
           : How == "fcntl" ? fcntl(From, F_DUPFD_CLOEXEC, 0)
                            : open(Name, O_WRONLY);
  };
  const int Errors = Copy(STDERR_FILENO, "/dev/stderr");
  const int Output = Copy(STDOUT_FILENO, "/dev/stdout");
  EXPECT(Errors >= 0 && Output >= 0);
  // It is lent the program's memory, but has descriptors of its own.
  posix_spawn_file_actions_t Actions;
  posix_spawn_file_actions_init(&Actions);
  posix_spawn_file_actions_adddup2(&Actions, Output, Errors);
  char *const Words[] = {const_cast<char *>("true"), nullptr};
  pid_t Child = 0;
  EXPECT(posix_spawnp(&Child, "true", &Actions, nullptr, Words, environ) == 0);
  EXPECT(waitpid(Child, nullptr, 0) == Child);
  runSteps({[=](Word Number) {
    dprintf(Errors, "a remark\n");
    dprintf(Output, "a result\n");
    return Number;
  }});
}

/// Sends both its streams to the one that INTO names.
static void merges(Word) {
  const int Into = static_cast<int>(numberFrom("INTO", 0));
  EXPECT(dup2(Into, STDOUT_FILENO + STDERR_FILENO - Into) >= 0);
  runSteps({});
}

/// Makes a file of its own its standard error. The steps are told as before.
static void logs(Word) {
  stderr = fdopen(dup(STDERR_FILENO), "w");
  std::setbuf(stderr, nullptr);
  const int Log = open("log.txt", O_WRONLY | O_CREAT | O_APPEND, 0644);
  EXPECT(dup2(Log, STDERR_FILENO) >= 0);
  runSteps({[](Word Number) {
    dprintf(STDERR_FILENO, "at %llu\n", Number);
    return Number;
  }});
}

static void launchers(Word) {
  Word *const Other = deviceZeros(1);
  std::thread Second([&] {
    for (Word Turn = 0; Turn < 2000; ++Turn) {
      stirCell<<<1, 1, 0, cudaStreamPerThread>>>(Other, 0, Turn);
      CHECK(cudaStreamSynchronize(cudaStreamPerThread));
    }
  });
  runSteps({});
  Second.join();
  printChecksum(Other, 1);
}

static void graph(Word) {
  Word *const Value = deviceZeros(1);
  runSteps({[=](Word Number) {
    if (Number % 10 == 0)
      runAsGraph([&](cudaStream_t Stream) {
        stirCell<<<1, 1, 0, Stream>>>(Value, 0, Number);
      });
    return checksumOf(Value, 1);
  }});
}

static void longLaunch(Word Seed) {
  Word *const Bins = deviceZeros(CellCount);
  fillBins<<<longGrid(), 4>>>(Bins, Seed);
  printChecksum(Bins, BinCount);
}

static void beyondRerun(Word Seed) {
  Word *const Pinned = newPinned();
  runAsGraph([](cudaStream_t) {});
  fillThrough<<<longGrid(), 4>>>(uploadBuried(Pinned, newPinned()), Seed);
  printChecksum(Pinned, BinCount);
}

/// Has what OBSTACLE names, which no image can carry.
static void obstructed(Word) {
  const std::string Kind = std::getenv("OBSTACLE");
  int Ends[2];
  timer_t Timer;

  FILE *const Child = Kind == "child" ? popen("cat", "w") : nullptr;
  EXPECT(Kind != "network" || socket(AF_INET, SOCK_DGRAM, 0) >= 0);
  EXPECT(Kind != "pair" || socketpair(AF_UNIX, SOCK_STREAM, 0, Ends) == 0);
  EXPECT(Kind != "timer" ||
         timer_create(CLOCK_MONOTONIC, nullptr, &Timer) == 0);
  EXPECT(Kind != "device" || open("/dev/ptmx", O_RDWR | O_NOCTTY) >= 0);

  runSteps({}, CellCount);
  EXPECT(!Child || pclose(Child) == 0);
}

/// Ends early once it has had the signal.
static void handler(Word) {
  static volatile std::sig_atomic_t IsTold = 0;
  std::signal(SIGTERM, [](int) { IsTold = 1; });
  runSteps({[](Word) { return IsTold ? std::exit(0), 0 : 0; }});
}

int main(int Count, char **Words) {
  std::fputs("main has begun\n", stderr);
  parts::blockSignals();
  return runScenario({{"parts", someParts},
                      {"simple", simple},
                      {"large", large},
                      {"managed", managed},
                      {"downloads", downloads},
                      {"inputs", inputs},
                      {"sundry-inputs", sundryInputs},
                      {"sorts", sorts},
                      {"child-then-launch", childThenLaunch},
                      {"bulky", bulky},
                      {"unrepeatable", unrepeatable},
                      {"redirected", redirected},
                      {"muted", muted},
                      {"copies", copies},
                      {"merges", merges},
                      {"logs", logs},
                      {"launchers", launchers},
                      {"graph", graph},
                      {"long-launch", longLaunch},
                      {"beyond-rerun", beyondRerun},
                      {"obstructed", obstructed},
                      {"handler", handler}},
                     Count, Words);
}
