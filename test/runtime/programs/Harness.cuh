// What the test programs have in common.
#pragma once

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <sys/syscall.h>
#include <unistd.h>
#include <vector>

using Word = unsigned long long;

#define CHECK(Call)                                                            \
  do {                                                                         \
    if (const cudaError_t Status = (Call)) {                                   \
      std::fprintf(stderr, "%s:%d: error %d\n", __FILE__, __LINE__, Status);   \
      std::exit(2);                                                            \
    }                                                                          \
  } while (0)

inline Word *deviceZeros(size_t Count) {
  Word *Memory = nullptr;
  CHECK(cudaMalloc(&Memory, Count * sizeof(Word)));
  CHECK(cudaMemset(Memory, 0, Count * sizeof(Word)));
  return Memory;
}

constexpr size_t PinnedCount = 1000;

inline Word *newPinned() {
  Word *Pinned = nullptr;
  CHECK(cudaHostAlloc(&Pinned, PinnedCount * sizeof(Word), 0));
  std::fill_n(Pinned, PinnedCount, 0);
  return Pinned;
}

inline Word checksumOf(const Word *Memory, size_t Count) {
  std::vector<Word> Copy(Count);
  CHECK(cudaDeviceSynchronize());
  CHECK(
      cudaMemcpy(Copy.data(), Memory, Count * sizeof(Word), cudaMemcpyDefault));
  Word Sum = 0;
  for (const Word Value : Copy)
    Sum = Sum * 1000003 + Value;
  return Sum;
}

inline void printChecksum(const Word *Memory, size_t Count) {
  std::printf("%llx\n", checksumOf(Memory, Count));
}

/// Six hundred waves of blocks, whatever the device, in three dimensions.
inline dim3 longGrid() {
  int Processors = 0;
  int BlocksEach = 0;
  CHECK(cudaDeviceGetAttribute(&Processors, cudaDevAttrMultiProcessorCount, 0));
  CHECK(cudaDeviceGetAttribute(&BlocksEach,
                               cudaDevAttrMaxBlocksPerMultiprocessor, 0));
  return dim3(Processors * BlocksEach * 2, 20, 15);
}

/// Sleeps unseen by the runtime.
inline void nap(long Milliseconds) {
  const timespec Time{Milliseconds / 1000, Milliseconds % 1000 * 1000000};
  syscall(SYS_nanosleep, &Time, nullptr);
}

/// Uploads PinnedCount words from Host: numbers that look like addresses, and
/// then Pointer. Gives its place on the device.
inline Word **uploadBuried(const void *Pointer, Word *Host,
                           bool BehindCallback = false) {
  Word *Table = deviceZeros(PinnedCount);
  std::fill_n(Host, PinnedCount, Word{1} << 46);
  Host[PinnedCount - 1] = reinterpret_cast<Word>(Pointer);
  if (BehindCallback)
    CHECK(cudaLaunchHostFunc(nullptr, [](void *) { nap(50); }, nullptr));
  CHECK(cudaMemcpyAsync(Table, Host, PinnedCount * sizeof(Word),
                        cudaMemcpyDefault));
  CHECK(cudaDeviceSynchronize());
  return reinterpret_cast<Word **>(Table + PinnedCount - 1);
}

/// The tests steer each attempt with other variables. The runtime would count
/// them as inputs if they came from getenv().
inline bool has(const char *Trait) { return secure_getenv(Trait) != nullptr; }

inline long numberFrom(const char *Variable, long Default) {
  const char *Text = secure_getenv(Variable);
  return Text ? std::atol(Text) : Default;
}

/// Reads a variable as a real program would.
inline long inputFrom(const char *Variable, long Default) {
  return std::getenv(Variable) ? numberFrom(Variable, Default) : Default;
}

/// At the point STOP_AT, waits STOP_DELAY ms and sends itself STOP_SIGNAL. With
/// STOP_GOES_ON it then races with the runtime's thread.
inline void stopPoint(long Point) {
  if (Point != numberFrom("STOP_AT", -1))
    return;
  // By then a short launch has ended.
  nap(numberFrom("STOP_DELAY", 10));
  std::raise(numberFrom("STOP_SIGNAL", SIGTERM));
  while (!has("STOP_GOES_ON"))
    nap(1000);
}

/// Captures what Queue puts in a stream, and runs it as a graph.
template <typename Callable> void runAsGraph(Callable Queue) {
  cudaStream_t Stream = nullptr;
  cudaGraph_t Graph = nullptr;
  cudaGraphExec_t Runnable = nullptr;
  CHECK(cudaStreamCreateWithFlags(&Stream, 0));
  CHECK(cudaStreamBeginCapture(Stream, cudaStreamCaptureModeGlobal));
  Queue(Stream);
  CHECK(cudaStreamEndCapture(Stream, &Graph));
  CHECK(cudaGraphInstantiate(&Runnable, Graph, 0));
  CHECK(cudaGraphLaunch(Runnable, Stream));
  CHECK(cudaStreamSynchronize(Stream));
}

/// This makes the program not replayable, and does nothing else.
inline void reachForDriver() {
  void *Function = nullptr;
  cudaDriverEntryPointQueryResult Found{};
  CHECK(
      cudaGetDriverEntryPointByVersion("cuInit", &Function, 12000, 0, &Found));
}

/// The program's arguments are a scenario's name and a number for it. Without
/// any, they are taken from SCENARIO.
inline int runScenario(const std::map<std::string, void (*)(Word)> &Scenarios,
                       int Count, char **Words) {
  if (std::getenv("NOT_REPLAYABLE"))
    reachForDriver();
  const std::string Name = Count > 1 ? Words[1] : std::getenv("SCENARIO");
  const size_t Space = Name.find(' ');
  const char *const Number = Count > 2             ? Words[2]
                             : Space < Name.size() ? &Name[Space]
                                                   : "1";
  Scenarios.at(Name.substr(0, Space))(std::strtoull(Number, nullptr, 10));
  return 0;
}
