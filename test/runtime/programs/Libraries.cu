// Programs that are not replayable and need a GPU. Each has a long launch and
// then a loop, which is marked in a build with MARKED.
#include "Harness.cuh"
#include "Work.cuh"

#include <cublas_v2.h>
#include <cuda.h>
#include <cuint/cuint.h>
#include <functional>
#include <thread>

__managed__ Word Shared[BinCount];

__global__ void tally(Word *Bins, int Ticks) { addToBins(Bins, 1, Ticks); }

__global__ void tallyShared(int Ticks) {
  addToBins(Shared, Shared[0] & 0, Ticks);
}

__global__ void stir(Word *Bins, Word Drive) {
  Bins[threadIdx.x] = Bins[threadIdx.x] * 31 + Drive;
}

__global__ void chatter(Word *Bins, int Ticks) {
  if (blockNumber() == 0 && threadIdx.x == 0 && Ticks != 0)
    printf("first block\n");
  addToBins(Bins, 1, Ticks);
}

__device__ Word *Node;

__global__ void useHeap(Word *Bins) {
  if (!Node)
    *(Node = static_cast<Word *>(malloc(sizeof(Word)))) = 0;
  *Bins += ++*Node;
}

__global__ void useStatic(Word *Bins) {
  static Word Calls = 0;
  *Bins += ++Calls;
}

__global__ void useSurface(Word *Bins, cudaSurfaceObject_t Surface) {
  const int Value = surf2Dread<int>(Surface, 0, 0) + 1;
  surf2Dwrite(Value, Surface, 0, 0);
  *Bins += Value;
}

__device__ Word Target[4];

__global__ void point(Word **Where, Word Trip, int Ticks) {
  contribution(0, Ticks);
  if (blockNumber() == 0 && threadIdx.x == 0)
    *Where = &Target[1 + Trip % 3];
}

__global__ void follow(Word *Bins, Word **Where) { *Bins += ++**Where; }

/// Step does one trip's work, which is long if it is given ticks.
static void run(Word *Bins, const std::function<void(dim3, int, Word)> &Step) {
  Word Trip = 0;
  Step(dim3(1), 0, 0);
  Step(has("SHORT") ? dim3(1) : longGrid(), has("SHORT") ? 0 : Slow, 0);
  cuint_state("trip", &Trip, sizeof Trip);
  if (has("ASSUME"))
    cuint_assume_stateless();
  for (; Trip < 100; ++Trip) {
#ifdef MARKED
    cuint_mark();
#endif
    stir<<<1, BinCount>>>(Bins, Trip);
    Step(dim3(1), 0, Trip);
    stopPoint(Trip);
  }
  // The remaining trips may be over before the runtime's thread has woken.
  while (has("STOP_AT"))
    nap(1000);
  printChecksum(Bins, BinCount);
}

static void blas(Word) {
  Word *Bins = deviceZeros(BinCount);
  auto *Values = reinterpret_cast<double *>(Bins);
  cublasHandle_t Handle = nullptr;
  if (cublasCreate(&Handle) != 0)
    std::exit(2);
  run(Bins, [&](dim3 Grid, int Ticks, Word) {
    tally<<<Grid, 4>>>(Bins, Ticks);
    if (cublasDswap(Handle, 8, Values, 1, Values + 100, 3) != 0)
      std::exit(2);
  });
}

static void driverApi(Word) {
  Word *Bins = deviceZeros(BinCount);
  decltype(cuMemAlloc) *Allocate = nullptr;
  cudaDriverEntryPointQueryResult Found{};
  CUdeviceptr Foreign = 0;
  CHECK(cudaGetDriverEntryPointByVersion(
      "cuMemAlloc", reinterpret_cast<void **>(&Allocate), 12000, 0, &Found));
  if (Allocate(&Foreign, BinCount * sizeof(Word)) != 0)
    std::exit(2);
  auto *Other = reinterpret_cast<Word *>(Foreign);
  CHECK(cudaMemset(Other, 0, BinCount * sizeof(Word)));
  if (has("ASSUME"))
    cuint_include_memory(Other, BinCount * sizeof(Word));
  run(Other,
      [&](dim3 Grid, int Ticks, Word) { tally<<<Grid, 4>>>(Other, Ticks); });
  printChecksum(Bins, BinCount);
}

static void graph(Word) {
  Word *Bins = deviceZeros(BinCount);
  cudaStream_t Stream = nullptr;
  cudaGraph_t Graph = nullptr;
  cudaGraphExec_t Ready = nullptr;
  CHECK(cudaStreamCreate(&Stream));
  CHECK(cudaStreamBeginCapture(Stream, cudaStreamCaptureModeGlobal));
  stir<<<1, BinCount, 0, Stream>>>(Bins, 5);
  CHECK(cudaStreamEndCapture(Stream, &Graph));
  CHECK(cudaGraphInstantiate(&Ready, Graph));
  run(Bins, [&](dim3 Grid, int Ticks, Word) {
    tally<<<Grid, 4>>>(Bins, Ticks);
    CHECK(cudaGraphLaunch(Ready, Stream));
  });
}

static void managedVariable(Word) {
  Shared[5] = 7;
  run(Shared,
      [](dim3 Grid, int Ticks, Word) { tallyShared<<<Grid, 4>>>(Ticks); });
}

static void registered(Word) {
  std::vector<Word> Host(BinCount + 1, 3);
  Word *Bins = nullptr;
  CHECK(cudaHostRegister(&Host[1], BinCount * sizeof(Word),
                         cudaHostRegisterMapped));
  CHECK(cudaHostGetDevicePointer(&Bins, &Host[1], 0));
  Word *OnDevice = deviceZeros(BinCount);
  run(Bins, [&](dim3 Grid, int Ticks, Word) {
    tally<<<Grid, 1>>>(Ticks ? Bins : OnDevice, Ticks);
  });
  CHECK(cudaHostUnregister(&Host[1]));
}

static void surface(Word) {
  Word *Bins = deviceZeros(BinCount);
  const cudaChannelFormatDesc Format = cudaCreateChannelDesc<int>();
  const int Zero = 0;
  cudaResourceDesc Resource{};
  cudaSurfaceObject_t Surface = 0;
  CHECK(cudaMallocArray(&Resource.res.array.array, &Format, 1, 1,
                        cudaArraySurfaceLoadStore));
  CHECK(cudaMemcpy2DToArray(Resource.res.array.array, 0, 0, &Zero, 4, 4, 1,
                            cudaMemcpyDefault));
  CHECK(cudaCreateSurfaceObject(&Surface, &Resource));
  run(Bins, [&](dim3 Grid, int Ticks, Word) {
    useSurface<<<1, 1>>>(Bins, Surface);
    tally<<<Grid, 4>>>(Bins, Ticks);
  });
}

template <void (*Kernel)(Word *)> static void around(Word) {
  Word *Bins = deviceZeros(BinCount);
  run(Bins, [&](dim3 Grid, int Ticks, Word) {
    Kernel<<<1, 1>>>(Bins);
    tally<<<Grid, 4>>>(Bins, Ticks);
  });
}

static void storedAddress(Word) {
  Word *Bins = deviceZeros(BinCount);
  auto *Where = reinterpret_cast<Word **>(deviceZeros(1));
  run(Bins, [&](dim3 Grid, int Ticks, Word Trip) {
    point<<<Grid, 4>>>(Where, Trip + (Ticks != 0), Ticks);
    follow<<<1, 1>>>(Bins, Where);
  });
}

static void threads(Word) {
  Word *Bins = deviceZeros(BinCount);
  run(Bins, [&](dim3 Grid, int Ticks, Word) {
    std::thread Other([&] { tally<<<1, 4>>>(Bins, 0); });
    tally<<<Grid, 4>>>(Bins, Ticks);
    Other.join();
  });
}

static void devicePrintf(Word) {
  Word *Bins = deviceZeros(BinCount);
  run(Bins,
      [&](dim3 Grid, int Ticks, Word) { chatter<<<Grid, 4>>>(Bins, Ticks); });
}

int main(int Count, char **Words) {
  return runScenario({{"blas", blas},
                      {"driver-api", driverApi},
                      {"graph", graph},
                      {"managed-variable", managedVariable},
                      {"registered", registered},
                      {"surface", surface},
                      {"heap", around<useHeap>},
                      {"static", around<useStatic>},
                      {"stored-address", storedAddress},
                      {"threads", threads},
                      {"printf", devicePrintf}},
                     Count, Words);
}
