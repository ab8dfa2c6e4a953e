// Ordinary CUDA programs, which run on the stand-in and on a GPU.
#include "Harness.cuh"
#include "Scenarios.cuh"

#include <atomic>
#include <csignal>
#include <cstring>
#include <cuda.h>
#include <dlfcn.h>
#include <filesystem>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

template <typename Function> static Function *fromDriver(const char *Name) {
  void *Found = nullptr;
  cudaDriverEntryPointQueryResult Outcome{};
  CHECK(cudaGetDriverEntryPointByVersion(Name, &Found, 12000, 0, &Outcome));
  return reinterpret_cast<Function *>(Found);
}

#define DRIVER(Name) fromDriver<decltype(Name)>(#Name)

/// Two MiB of device memory, behind as many reserved addresses.
static Word *mapWithDriver() {
  constexpr size_t Size = 2 << 20;
  CUmemAllocationProp Kind{};
  Kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  Kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  const CUmemAccessDesc Access{Kind.location,
                               CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUdeviceptr Start = 0;
  CUmemGenericAllocationHandle Memory = 0;
  CHECK(cudaFree(nullptr));
  if (DRIVER(cuMemAddressReserve)(&Start, 2 * Size, 0, Word{1} << 44, 0) ||
      DRIVER(cuMemCreate)(&Memory, Size, &Kind, 0) ||
      DRIVER(cuMemMap)(Start + Size, Size, 0, Memory, 0) ||
      DRIVER(cuMemSetAccess)(Start + Size, Size, &Access, 1))
    std::exit(2);
  return reinterpret_cast<Word *>(Start + Size);
}

static void oneLaunch(Word Seed) {
  Word *Bins = deviceZeros(BinCount);
  tally<<<longGrid(), 4>>>(Bins, Seed++, Slow);
  CHECK(cudaGetLastError());
  printChecksum(Bins, BinCount);
  std::printf("%llu\n", Seed);
}

/// Heap memory whose contents differ from run to run, but for the first word.
static Word *partlySet(size_t Count) {
  auto *volatile Old = static_cast<Word *>(std::malloc(Count * sizeof(Word)));
  std::memset(Old, getpid(), Count * sizeof(Word));
  std::free(Old);
  Word *Reused = new Word[Count];
  Reused[0] = 7;
  return Reused;
}

static void pointers(Word Seed) {
  Settings Job;
  std::memset(&Job, getpid(), sizeof Job);
  Job.Mode = 2;
  Job.Title = std::getenv("PATH");
  Job.Head = nullptr;
  Job.Seed = Seed;
  Word *Bins[3];
  for (Word *&Each : Bins) {
    const Node Link{Job.Head, Each = deviceZeros(BinCount)};
    CHECK(cudaFree(deviceZeros(5000)));
    CHECK(cudaMalloc(&Job.Head, sizeof Link));
    CHECK(cudaMemcpy(Job.Head, &Link, sizeof Link, cudaMemcpyHostToDevice));
  }
  Word *Rows = nullptr;
  size_t Pitch = 0;
  const Word Start[5][3] = {{1}, {2}, {3}, {4}, {5}};
  CHECK(cudaMallocPitch(&Rows, &Pitch, sizeof Start[0], 5));
  CHECK(cudaMemcpy2D(Rows, Pitch, Start, sizeof Start[0], sizeof Start[0], 5,
                     cudaMemcpyHostToDevice));
  const Word HostWeights[4] = {3, 1, 4, 1};
  CHECK(cudaMemcpyToSymbol(Weights, HostWeights, sizeof HostWeights));
  Word *Table = deviceZeros(64);
  CHECK(cudaMemcpy(Table, partlySet(64), 64 * sizeof(Word), cudaMemcpyDefault));
  Word *Counter = nullptr;
  CHECK(cudaGetSymbolAddress(reinterpret_cast<void **>(&Counter), Total));

  walk<<<longGrid(), 4>>>(Job, Rows, Pitch, Table, Counter);
  for (const Word *Each : Bins)
    printChecksum(Each, BinCount);
  for (size_t Row = 0; Row < 5; ++Row)
    printChecksum(Rows + Row * Pitch / sizeof(Word), 3);
  printChecksum(Counter, 1);
}

static void withTable(size_t Count, Word Middle) {
  std::vector<Word> Host(Count, 5);
  Host[(Count - 1) / 2] = Middle;
  Word *Bins = deviceZeros(BinCount);
  Word *Table = nullptr;
  CHECK(cudaMalloc(&Table, Count * sizeof(Word)));
  CHECK(
      cudaMemcpy(Table, Host.data(), Count * sizeof(Word), cudaMemcpyDefault));
  lookUp<<<longGrid(), 4>>>(Bins, Table, Count - 1);
  printChecksum(Bins, BinCount);
}

static void pinnedUpload(Word Value) {
  cudaStream_t Stream = nullptr;
  Word *Host = nullptr;
  Word *Bins = deviceZeros(BinCount);
  Word *Table = deviceZeros(1);
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaStreamCreateWithFlags(&Stream, cudaStreamNonBlocking));
  CHECK(cudaHostAlloc(&Host, sizeof(Word), 0));
  *Host = Value;
  CHECK(cudaMemcpyAsync(Table, Host, sizeof(Word), cudaMemcpyDefault, Stream));
  lookUp<<<longGrid(), 4, 0, Stream>>>(Bins, Table, 0);
  printChecksum(Bins, BinCount);
}

static void warmUp(Word Seed) {
  Word *Bins = deviceZeros(BinCount);
  for (int Round = 0; Round < 20000; ++Round)
    tally<<<2, 4>>>(Bins, Round == 19000 ? Seed : 0, 0);
  tally<<<longGrid(), 4>>>(Bins, 1, 4 * Slow);
  tally<<<2, 4>>>(Bins, 0, 0);
  printChecksum(Bins, BinCount);
}

static void twoLaunches(Word Seed) {
  Word *Bins = deviceZeros(BinCount);
  tally<<<longGrid(), 4>>>(Bins, Seed, Slow);
  typed<<<longGrid(), 4>>>(Bins, 0.5F);
  printChecksum(Bins, BinCount);
}

static void throughPointer(Word Seed) {
  Word *Bins = deviceZeros(BinCount);
  int Ticks = Slow;
  void *Arguments[] = {&Bins, &Seed, &Ticks};
  CHECK(cudaLaunchKernel(reinterpret_cast<void *>(tally), longGrid(), 4,
                         Arguments, 0, nullptr));
  printChecksum(Bins, BinCount);
}

static void withConfig(Word) {
  Word *Bins = deviceZeros(BinCount);
  cudaLaunchConfig_t Config{};
  Config.gridDim = longGrid();
  Config.blockDim = 4;
  CHECK(cudaLaunchKernelEx(&Config, typed<float>, Bins, 1.5F));
  printChecksum(Bins, BinCount);
}

static void hostPointers(Word Length) {
  char Text[100];
  Word *Bins = deviceZeros(BinCount);
  measure<<<longGrid(), 4>>>(Bins, Text, Text + Length);
  printChecksum(Bins, BinCount);
}

static void uploadedHostPointers(Word Length) {
  char Text[100];
  const char *const Ends[] = {Text, Text + Length};
  Word *Bins = deviceZeros(BinCount);
  auto *OnDevice = reinterpret_cast<const char **>(deviceZeros(2));
  CHECK(cudaMemcpy(OnDevice, Ends, sizeof Ends, cudaMemcpyHostToDevice));
  measureUploaded<<<longGrid(), 4>>>(Bins, OnDevice);
  printChecksum(Bins, BinCount);
}

static void addressAsSeed(Word Seed) {
  oneLaunch(reinterpret_cast<Word>(&Seed) + getpid() % 4096);
}

static void unrepeatable(Word Seed) {
  stamp<<<1, 1>>>(deviceZeros(1));
  oneLaunch(Seed);
}

static void storedAddress(Word) {
  Word *Bins = deviceZeros(BinCount);
  auto **Where = reinterpret_cast<Word **>(deviceZeros(1));
  publish<<<longGrid(), 4>>>(Bins, Where);
  useAddress<<<1, 1>>>(Where);
  printChecksum(Bins, BinCount);
  Word Result = 0;
  CHECK(cudaMemcpyFromSymbol(&Result, Total, sizeof Result));
  std::printf("%llu\n", Result);
}

static void storedHostPointer(Word) {
  Word *Bins = deviceZeros(BinCount);
  auto *Copy = reinterpret_cast<Settings *>(deviceZeros(sizeof(Settings)));
  const Settings Job{0, std::getenv("PATH"), nullptr, 0, 0};
  Settings Returned{};
  keepCopy<<<longGrid(), 4>>>(Bins, Job, Copy);
  CHECK(cudaMemcpy(&Returned, Copy, sizeof Job, cudaMemcpyDeviceToHost));
  std::printf("%d\n", Returned.Title == Job.Title);
  printChecksum(Bins, BinCount);
}

static void managed(Word Seed) {
  Word *Bins = nullptr;
  CHECK(cudaMallocManaged(&Bins, BinCount * sizeof(Word)));
  CHECK(cudaMemset(Bins, 0, BinCount * sizeof(Word)));
  tally<<<longGrid(), 4>>>(Bins, Seed, Slow);
  printChecksum(Bins, BinCount);
}

static void pinnedBehindPointer(Word) {
  Word *Bins = nullptr;
  CHECK(cudaHostAlloc(&Bins, BinCount * sizeof(Word), cudaHostAllocMapped));
  std::memset(Bins, 0, BinCount * sizeof(Word));
  Word *Slot = deviceZeros(1);
  CHECK(cudaMemcpy(Slot, &Bins, sizeof Bins, cudaMemcpyHostToDevice));
  follow<<<longGrid(), 1>>>(reinterpret_cast<Word **>(Slot));
  printChecksum(Bins, BinCount);
}

static void biasedPointer(Word) {
  Word *Bins = nullptr;
  CHECK(cudaHostAlloc(&Bins, BinCount * sizeof(Word), cudaHostAllocMapped));
  std::memset(Bins, 0, BinCount * sizeof(Word));
  fromOne<<<600, 1>>>(Bins - 1);
  stopPoint(0);
  printChecksum(Bins, BinCount);
}

static void idleHostPointers(Word) {
  Word *Bins = deviceZeros(BinCount);
  const std::vector<char> Notes(100);
  unlessVerbose<<<longGrid(), 4>>>(Bins, "title", Notes.data(), false);
  printChecksum(Bins, BinCount);
}

static void uploadedAddresses(Word Seed) {
  Word *Bins = deviceZeros(BinCount);
  auto *OnDevice = reinterpret_cast<Uploaded *>(deviceZeros(3));
  Uploaded Job{"title", nullptr, Seed << 46};
  CHECK(cudaGetSymbolAddress(reinterpret_cast<void **>(&Job.Counter), Total));
  CHECK(cudaMemcpy(OnDevice, &Job, sizeof Job, cudaMemcpyHostToDevice));
  withUploaded<<<longGrid(), 4>>>(Bins, OnDevice);
  CHECK(cudaMemcpy(&Job, OnDevice, sizeof Job, cudaMemcpyDeviceToHost));
  std::puts(Job.Title);
  printChecksum(Job.Counter, 1);
  printChecksum(Bins, BinCount);
}

static void threadedUploads(Word Seed) {
  Word *Bins = deviceZeros(BinCount);
  // The threads' order differs from run to run.
  for (Word Turn = 0; Turn < 7; ++Turn)
    std::thread([=] {
      const Word Index = (Turn + getpid()) % 7, Value = Index + Seed;
      CHECK(cudaMemcpy(Bins + Index, &Value, sizeof Value, cudaMemcpyDefault));
    }).join();
  tally<<<longGrid(), 4>>>(Bins, 1, Slow);
  printChecksum(Bins, BinCount);
}

static void staticLocal(Word) {
  Word *Bins = deviceZeros(BinCount);
  countCalls<<<longGrid(), 4>>>(Bins);
  printChecksum(Bins, BinCount);
}

/// Publish stores the address of the bins, which no checkpoint holds. With
/// InGraph, a graph runs it.
template <void (*Publish)(Word **)> static void unsavedBins(Word InGraph) {
  Word *Bins = deviceZeros(BinCount);
  auto **Where = reinterpret_cast<Word **>(deviceZeros(1));
  const auto Launch = [&](cudaStream_t Stream) {
    Publish<<<1, 1, 0, Stream>>>(Where);
  };
  InGraph == 2 ? runAsGraph(Launch) : Launch(nullptr);
  follow<<<longGrid(), 1>>>(Where);
  gather<<<1, 1>>>(Bins, Where);
  printChecksum(Bins, BinCount);
}

static void heapScratch(Word) {
  Word *Bins = deviceZeros(BinCount), *Where = deviceZeros(1);
  CHECK(cudaMemcpy(Where, &Bins, sizeof Bins, cudaMemcpyHostToDevice));
  borrowFromHeap<<<1, 1>>>(Bins);
  follow<<<longGrid(), 1>>>(reinterpret_cast<Word **>(Where));
  printChecksum(Bins, BinCount);
}

/// The stored pointer lies just before memory that the driver has mapped.
static void beforeDriverMemory(Word) {
  Word *Bins = mapWithDriver(), *Where = deviceZeros(1);
  const Word *const Biased = Bins - 1;
  CHECK(cudaMemset(Bins, 0, BinCount * sizeof(Word)));
  CHECK(cudaMemcpy(Where, &Biased, sizeof Biased, cudaMemcpyHostToDevice));
  followFromOne<<<longGrid(), 1>>>(reinterpret_cast<Word **>(Where));
  printChecksum(Bins, BinCount);
}

static void producerAndConsumer(Word Value) {
  cudaStream_t First = nullptr;
  cudaStream_t Second = nullptr;
  CHECK(cudaStreamCreateWithFlags(&First, cudaStreamNonBlocking));
  CHECK(cudaStreamCreateWithFlags(&Second, cudaStreamNonBlocking));
  Word *Cells = deviceZeros(2);
  // Loading a kernel waits for the device, so do that first.
  produce<<<1, 1>>>(Cells, 0);
  CHECK(cudaDeviceSynchronize());
  consume<<<1, 1, 0, First>>>(Cells, Cells + 1);
  produce<<<1, 1, 0, Second>>>(Cells, Value);
  printChecksum(Cells, 2);
}

static void waitingCallback(Word Value) {
  static std::atomic<bool> Released;
  Word *Cell = deviceZeros(1);
  produce<<<1, 1>>>(Cell, 0);
  const auto Wait = [](void *) {
    while (!Released)
      std::this_thread::yield();
  };
  CHECK(cudaLaunchHostFunc(nullptr, Wait, nullptr));
  produce<<<1, 1>>>(Cell, Value);
  Released = true;
  printChecksum(Cell, 1);
}

static void errors(Word) {
  Word *Bins = deviceZeros(BinCount);
  void *TooMuch = nullptr;
  std::printf("%d\n", cudaMalloc(&TooMuch, size_t{900} << 30));
  // The error must outlast a good launch, and must not come back.
  tally<<<2, 4>>>(Bins, 1, 0);
  std::printf("%d\n", cudaGetLastError());
  typed<<<2, 4>>>(Bins, 1.0F);
  std::printf("%d\n", cudaGetLastError());
  stamp<<<1, 2000>>>(Bins);
  std::printf("%d\n", cudaGetLastError());
  stamp<<<0, 1>>>(Bins);
  std::printf("%d\n", cudaGetLastError());
  printChecksum(Bins, BinCount);
  std::printf("%d\n", cudaFree(Bins));
  std::printf("%d\n", cudaFree(Bins));
}

static void afterReset(Word Seed) {
  produce<<<1, 1>>>(deviceZeros(1), 1);
  CHECK(cudaDeviceReset());
  oneLaunch(Seed);
  CHECK(cudaDeviceReset());
}

static void afterFork(Word Seed) {
  oneLaunch(Seed);
  std::fflush(stdout);
  int Status = 0;
  for (const bool Killed : {false, true}) {
    if (fork() == 0) {
      if (Killed)
        std::raise(SIGTERM);
      std::exit(0);
    }
    wait(&Status);
    std::printf("%d\n", Status);
    std::fflush(stdout);
  }
  std::exit(3);
}

static void onWorker(Word Seed) {
  deviceZeros(1);
  std::thread(oneLaunch, Seed).join();
}

static void twoThreads(Word Seed) {
  produce<<<1, 1>>>(deviceZeros(1), 1);
  onWorker(Seed);
}

static void ownHandler(Word Seed) {
  std::signal(SIGTERM, [](int) { std::exit(0); });
  oneLaunch(Seed);
}

static void thenBlock(Word Seed) {
  oneLaunch(Seed);
  std::fputs("waiting for input\n", stderr);
  std::getchar();
}

static void changeDirectory(Word Seed) {
  if (chdir("/") == 0)
    oneLaunch(Seed);
}

static void library(Word Seed) {
  const auto Path = std::filesystem::canonical("/proc/self/exe")
                        .replace_filename("module.so");
  void *Function = dlsym(dlopen(Path.c_str(), RTLD_LAZY), "tallyAndFree");
  reinterpret_cast<void (*)(Word *, Word)>(Function)(deviceZeros(BinCount),
                                                     Seed);
}

int main(int Count, char **Words) {
  return runScenario(
      {{"help", [](Word) { std::puts("usage"); }},
       {"allocate", [](Word) { deviceZeros(BinCount); }},
       {"one-launch", oneLaunch},
       {"pointers", pointers},
       {"small-table", [](Word Value) { withTable(100, Value); }},
       {"large-table", [](Word Value) { withTable(5 << 20, Value); }},
       {"table-size", [](Word Size) { withTable(100 * Size, 1); }},
       {"pinned-upload", pinnedUpload},
       {"warm-up", warmUp},
       {"two-launches", twoLaunches},
       {"through-pointer", throughPointer},
       {"with-config", withConfig},
       {"host-pointers", hostPointers},
       {"uploaded-host-pointers", uploadedHostPointers},
       {"address-as-seed", addressAsSeed},
       {"unrepeatable", unrepeatable},
       {"stored-address", storedAddress},
       {"stored-host-pointer", storedHostPointer},
       {"biased-pointer", biasedPointer},
       {"idle-host-pointers", idleHostPointers},
       {"uploaded-addresses", uploadedAddresses},
       {"threaded-uploads", threadedUploads},
       {"managed", managed},
       {"pinned-behind-pointer", pinnedBehindPointer},
       {"static-local", staticLocal},
       {"heap-bins", unsavedBins<takeFromHeap>},
       {"static-bins", unsavedBins<publishStatic>},
       {"heap-scratch", heapScratch},
       {"before-driver-memory", beforeDriverMemory},
       {"producer-and-consumer", producerAndConsumer},
       {"waiting-callback", waitingCallback},
       {"errors", errors},
       {"after-reset", afterReset},
       {"after-fork", afterFork},
       {"on-worker", onWorker},
       {"two-threads", twoThreads},
       {"own-handler", ownHandler},
       {"then-block", thenBlock},
       {"library", library},
       {"change-directory", changeDirectory}},
      Count, Words);
}
