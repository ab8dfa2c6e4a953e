// Launches whose blocks all run from start to end.
#include "Loops.cuh"

#include "Harness.cuh"

#include <atomic>
#include <cuint/cuint.h>
#include <sys/mman.h>
#include <thread>

namespace {

bool isOnGpu() { return longGrid().x > 2; }

/// For some tenths of a second, on either machine.
unsigned trips(unsigned OnGpu, unsigned OnStandIn) {
  return isOnGpu() ? OnGpu : OnStandIn;
}

void reduceIn(unsigned Blocks, unsigned Trips) {
  Word *Out = deviceZeros(Blocks);
  reduce<<<Blocks, Lanes>>>(Out, Trips);
  printChecksum(Out, Blocks);
}

void alone(Word) { reduceIn(3, trips(30000000, 4000)); }

/// Many more blocks than can be resident.
void waves(Word) {
  reduceIn(isOnGpu() ? longGrid().x * 10 : 60, trips(150000, 200));
}

void inStep(Word) {
  Word *Out = deviceZeros(3);
  relax<<<3, Lanes, 2 * Lanes * sizeof(unsigned)>>>(Out, trips(8000000, 600));
  printChecksum(Out, 3);
}

void chaseIn(Word *Out) {
  const unsigned Values[2][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}};
  CHECK(cudaMemcpyToSymbol(Tables, Values, sizeof Values));
  chase<<<1, Lanes>>>(Out, trips(1500000, 6000));
  printChecksum(Out, 2 * Lanes);
}

void variables(Word) { chaseIn(deviceZeros(2 * Lanes)); }

void managed(Word) {
  Word *Out = nullptr;
  CHECK(cudaMallocManaged(&Out, 2 * Lanes * sizeof(Word)));
  std::fill_n(Out, 2 * Lanes, 0);
  chaseIn(Out);
}

void odd(Word) {
  Word *Out = deviceZeros(Lanes);
  habits<<<1, Lanes>>>(Out, trips(5000000, 6000));
  printChecksum(Out, Lanes);
}

void types(Word) {
  Word *Out = deviceZeros(Lanes);
  oddTypes<<<1, Lanes>>>(Out, trips(16000000, 60000));
  printChecksum(Out, Lanes);
}

void marked(Word) {
  Word *Out = deviceZeros(3);
  static unsigned Step;
  cuint_state("step", &Step, sizeof Step);
  for (; Step < 3; ++Step) {
    cuint_mark();
    reduce<<<3, Lanes>>>(Out, Step == 1 ? trips(30000000, 4000) : 100);
  }
  printChecksum(Out, 3);
}

/// Blocks that have begun must end, though they are suspended meanwhile.
void cancelled(Word) {
  Word *Out = deviceZeros(3);
  std::atomic<bool> HasEnded = false;
  std::thread Canceller([&] {
    while (!HasEnded && cuint_progress() < 1)
      nap(1);
    nap(100);
    static_cast<void>(cuint_cancel_kernel());
  });
  reduce<<<3, Lanes>>>(Out, trips(30000000, 4000));
  CHECK(cudaDeviceSynchronize());
  HasEnded = true;
  Canceller.join();
  printChecksum(Out, 3);
}

/// Gives Launch copies of Sent, and looks whether they come back whole.
template <typename Callable>
void send(unsigned Count, const Parcel &Sent, Callable Launch) {
  std::vector<Parcel> Host(Count, Sent);
  const size_t Size = Count * sizeof Sent;
  Parcel *All = nullptr;
  CHECK(has("MANAGED") ? cudaMallocManaged(&All, Size)
                       : cudaMalloc(&All, Size));
  if (has("MANAGED"))
    std::fill_n(All, Count, Sent);
  else
    CHECK(cudaMemcpy(All, Host.data(), Size, cudaMemcpyDefault));
  Launch(All);
  CHECK(cudaMemcpy(Host.data(), All, Size, cudaMemcpyDefault));
  Word Sum = 0, Lost = 0;
  for (const Parcel &Each : Host) {
    Sum += Each.Value;
    Lost += Each.Pointer != Sent.Pointer || Each.Number != Sent.Number;
  }
  std::printf("%llx, %llu lost\n", Sum, Lost);
}

Word numberOf(const void *Address) { return reinterpret_cast<Word>(Address); }

void *ring() {
  void *Address = nullptr;
  CHECK(cudaGetSymbolAddress(&Address, Ring));
  return Address;
}

/// A busy machine stretches the stand-in's first loop, and with it the time
/// between two looks at the frames. So its second loop outlasts the longest
/// such time, which is one second.
void carryAndDrop(Parcel *All) {
  carry<<<1, 1>>>(All, trips(15000000, 4000), trips(30000000, 48000));
}

void hostPointer(Word Local) { send(1, {1, &Local, 0}, carryAndDrop); }
void hostNumber(Word Local) {
  send(1, {1, nullptr, numberOf(&Local)}, carryAndDrop);
}

void freedPointer(Word) {
  constexpr size_t Size = 1 << 30;
  void *const Memory =
      mmap(nullptr, Size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  send(1, {1, Memory, 0}, [&](Parcel *All) {
    munmap(Memory, Size);
    carryAndDrop(All);
  });
}

void pointerAndNumber(Word) {
  send(1, {1, ring(), numberOf(ring())}, carryAndDrop);
}

void variableInStruct(Word) {
  send(1, {1, ring(), 0},
       [](Parcel *All) { carry<<<1, 1>>>(All, trips(40000000, 12000), 0); });
}

void carriedInWaves(Word Local) {
  const unsigned Blocks = longGrid().x * 5;
  send(Blocks, {1, &Local, 0}, [&](Parcel *All) {
    carry<<<Blocks, 1>>>(All, trips(1000000, 2000), 0);
  });
}

void carriedInShared(Word Local) {
  send(1, {1, nullptr, numberOf(&Local)},
       [](Parcel *All) { carryShared<<<1, 1>>>(All, trips(40000000, 12000)); });
}

void carriedBesideOthers(Word Local) {
  CHECK(cudaSetDevice(1));
  Word *Out = deviceZeros(1);
  CHECK(cudaSetDevice(0));
  send(1, {1, &Local, 0}, [&](Parcel *All) {
    CHECK(cudaSetDevice(1));
    linger<<<20, 1>>>(Out, 1);
    CHECK(cudaSetDevice(0));
    carryAndDrop(All);
  });
}

void measured(Word) {
  const std::vector<char> Host(trips(20000000, 400000));
  Word *Out = deviceZeros(1);
  measure<<<1, 1>>>(Out, &Host.front(), &Host.back());
  printChecksum(Out, 1);
}

void slow(Word Seconds) {
  Word *Out = deviceZeros(1);
  linger<<<1, 1>>>(Out, Seconds);
  printChecksum(Out, 1);
}

} // namespace

int main(int Count, char **Words) {
  return runScenario({{"alone", alone},
                      {"waves", waves},
                      {"in-step", inStep},
                      {"variables", variables},
                      {"managed", managed},
                      {"odd", odd},
                      {"types", types},
                      {"marked", marked},
                      {"cancelled", cancelled},
                      {"host-pointer", hostPointer},
                      {"host-number", hostNumber},
                      {"host-freed", freedPointer},
                      {"host-beside", carriedBesideOthers},
                      {"pointer-and-number", pointerAndNumber},
                      {"variable-in-struct", variableInStruct},
                      {"host-in-waves", carriedInWaves},
                      {"host-in-shared", carriedInShared},
                      {"host-measured", measured},
                      {"slow", slow}},
                     Count, Words);
}
