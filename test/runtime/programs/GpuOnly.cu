// Programs that use more of CUDA than the stand-in has.
#include "Harness.cuh"
#include "Work.cuh"

#include <cstring>
#include <cuda/barrier>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/transform.h>

template <typename Body> static __global__ void forEachThread(Body Do) { Do(); }

namespace {

/// Uses barriers and all the static shared memory that a block may have.
__global__ void reduceBlocks(Word *Bins, Word Seed) {
  __shared__ Word Partial[6144];
  Partial[threadIdx.x] = contribution(Seed, 4 * Slow);
  __syncthreads();
  if (threadIdx.x != 0)
    return;
  for (unsigned Thread = 0; Thread < blockDim.x; ++Thread)
    atomicAdd(&Bins[blockNumber() % BinCount], Partial[Thread]);
}

__global__ void fault(Word *Bins) {
  addToBins(blockNumber() == gridDim.x * 100 ? nullptr : Bins, 1, Slow);
}

__global__ void sample(Word *Bins, cudaTextureObject_t Texture) {
  addToBins(Bins, tex1Dfetch<int>(Texture, 0), Slow);
}

__global__ void waitForHost(const volatile int *Released) {
  while (*Released == 0) {
  }
}

__global__ void tally(Word *Bins, int Ticks) { addToBins(Bins, 1, Ticks); }

__device__ Word Parked[4];

struct Stage {
  __device__ virtual Word apply(Word Value) const { return Value; }
};
struct Doubling : Stage {
  __device__ Word apply(Word Value) const override { return 2 * Value; }
};
__device__ Word triple(Word Value) { return 3 * Value; }
__device__ Word square(Word Value) { return Value * Value; }
__device__ Word (*Steps[])(Word) = {triple, square};

__global__ void throughTable(Word *Bins) {
  addToBins(Bins, Steps[blockNumber() % 2](5), Slow);
}

__global__ void throughLocalObjects(Word *Bins) {
  const Stage Same;
  const Doubling Twice;
  const Stage *volatile Chosen = blockNumber() % 2 ? &Same : &Twice;
  addToBins(Bins, Chosen->apply(5), Slow);
}

__global__ void makeStage(void *Memory) { new (Memory) Doubling; }
__global__ void throughStoredObject(Word *Bins, const Stage *Stored) {
  addToBins(Bins, Stored->apply(5), Slow);
}

__global__ void meetInBlock(Word *Bins) {
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> Barrier;
  if (threadIdx.x == 0)
    init(&Barrier, blockDim.x);
  __syncthreads();
  Barrier.arrive_and_wait();
  addToBins(Bins, 1, Slow);
}

} // namespace

template <void (*Kernel)(Word *)> static void launchOnBins(Word) {
  Word *Bins = deviceZeros(BinCount);
  Kernel<<<longGrid(), 4>>>(Bins);
  printChecksum(Bins, BinCount);
}

static void storedObject(Word) {
  Word *Bins = deviceZeros(BinCount);
  void *Memory = deviceZeros(1);
  makeStage<<<1, 1>>>(Memory);
  throughStoredObject<<<longGrid(), 4>>>(Bins, static_cast<Stage *>(Memory));
  printChecksum(Bins, BinCount);
}

struct Contribute {
  Word *Bins;
  __device__ void operator()(Word Index) const {
    atomicAdd(&Bins[Index % BinCount], contribution(Index, 10 * Slow));
  }
};

static void forEach(Word) {
  Word *Bins = deviceZeros(BinCount);
  thrust::for_each_n(thrust::device, thrust::counting_iterator<Word>(0),
                     1 << 25, Contribute{Bins});
  printChecksum(Bins, BinCount);
}

static void barriers(Word Seed) {
  Word *Bins = deviceZeros(BinCount);
  reduceBlocks<<<longGrid().x * 10, 64>>>(Bins, Seed);
  printChecksum(Bins, BinCount);
}

static void lambdaAndThrust(Word Value) {
  thrust::device_vector<Word> Seeds(1000, Value);
  thrust::device_vector<Word> Result(BinCount);
  const Word *First = Seeds.data().get();
  Word *Bins = Result.data().get();
  char Offset = 3;
  forEachThread<<<longGrid(), 4>>>(
      [=] __device__ { addToBins(Bins, Offset + *First, Slow); });
  std::printf("%llx\n", thrust::reduce(Result.begin(), Result.end()));
}

static void hostDeviceLambda(Word Seed) {
  Word *Bins = deviceZeros(BinCount);
  char Offset = 3;
  forEachThread<<<longGrid(), 4>>>([=] __host__ __device__ {
    [[maybe_unused]] Word *Target = Bins;
    [[maybe_unused]] const Word Sum = Offset + Seed;
#ifdef __CUDA_ARCH__
    addToBins(Target, Sum, Slow);
#endif
  });
  printChecksum(Bins, BinCount);
}

static void afterGraph(Word) {
  Word *Bins = deviceZeros(BinCount);
  cudaStream_t Stream = nullptr;
  cudaGraph_t Graph = nullptr;
  cudaGraphExec_t Ready = nullptr;
  CHECK(cudaStreamCreate(&Stream));
  Word *Spare = deviceZeros(1);
  CHECK(cudaStreamBeginCapture(Stream, cudaStreamCaptureModeRelaxed));
  CHECK(cudaFree(Spare));
  CHECK(cudaMemsetAsync(Bins, 1, 64, Stream));
  tally<<<100, 4, 0, Stream>>>(Bins, 0);
  CHECK(cudaStreamEndCapture(Stream, &Graph));
  CHECK(cudaGraphInstantiate(&Ready, Graph));
  CHECK(cudaGraphLaunch(Ready, Stream));
  tally<<<longGrid(), 4, 0, Stream>>>(Bins, Slow);
  CHECK(cudaGraphLaunch(Ready, Stream));
  printChecksum(Bins, BinCount);
}

static void volume(Word Value) {
  const cudaExtent Extent{BinCount * sizeof(Word), 3, 2};
  std::vector<Word> Host(BinCount * 6, 9);
  Host.back() = Value;
  cudaMemcpy3DParms Copy{};
  CHECK(cudaMalloc3D(&Copy.dstPtr, Extent));
  CHECK(cudaMemset3D(Copy.dstPtr, 1, Extent));
  Copy.srcPtr = {Host.data(), Extent.width, Extent.width, Extent.height};
  Copy.extent = Extent;
  Copy.kind = cudaMemcpyDefault;
  CHECK(cudaMemcpy3D(&Copy));
  tally<<<longGrid(), 4>>>(static_cast<Word *>(Copy.dstPtr.ptr), Slow);
  printChecksum(static_cast<Word *>(Copy.dstPtr.ptr), Host.size());
  CHECK(cudaFreeAsync(Copy.dstPtr.ptr, nullptr));
}

static void illegalAddress(Word) {
  fault<<<longGrid(), 4>>>(deviceZeros(BinCount));
  std::printf("%d\n", cudaDeviceSynchronize());
}

static void texture(Word) {
  cudaResourceDesc Resource{};
  Resource.resType = cudaResourceTypeLinear;
  Resource.res.linear = {deviceZeros(64), cudaCreateChannelDesc<int>(), 512};
  const cudaTextureDesc Sampling{};
  cudaTextureObject_t Texture = 0;
  CHECK(cudaCreateTextureObject(&Texture, &Resource, &Sampling, nullptr));
  Word *Bins = deviceZeros(BinCount);
  sample<<<longGrid(), 4>>>(Bins, Texture);
  printChecksum(Bins, BinCount);
}

static void fromPool(Word) {
  Word *Bins = nullptr;
  CHECK(cudaMallocAsync(&Bins, BinCount * sizeof(Word), nullptr));
  CHECK(cudaMemsetAsync(Bins, 0, BinCount * sizeof(Word)));
  tally<<<longGrid(), 4>>>(Bins, Slow);
  printChecksum(Bins, BinCount);
}

static void allocateBesideWaiter(Word) {
  int *Released = nullptr;
  Word *Large = nullptr;
  CHECK(cudaHostAlloc(&Released, sizeof(int), cudaHostAllocMapped));
  *Released = 0;
  waitForHost<<<longGrid().x, 32>>>(Released);
  std::printf("%d\n", cudaMalloc(&Large, 200 << 20));
  *Released = 1;
  CHECK(cudaDeviceSynchronize());
}

struct Mix {
  char Shift;
  Word Factor;
  __device__ Word operator()(Word Value) const {
    return Value * Factor + (Value >> Shift);
  }
};

static void algorithms(Word Seed) {
  thrust::device_vector<Word> Values(20000, 3), Sums(20000);
  Word Drive = 1;
  for (int Step = 0; Step < 100; ++Step) {
    stopPoint(Step);
    Mix Next;
    std::memset(&Next, getpid(), sizeof Next);
    Next.Shift = 7;
    Next.Factor = Drive + (Step == 30 ? Seed : 0);
    thrust::inclusive_scan(Values.begin(), Values.end(), Sums.begin());
    thrust::transform(Sums.begin(), Sums.end(), Values.begin(), Next);
    const int Shift = 3;
    const char Odd = Step;
    Word *const Raw = Values.data().get();
    thrust::for_each_n(
        thrust::device, thrust::counting_iterator<int>(0), 99,
        [=] __host__ __device__(int Index) { Raw[Index] += Odd + Drive; });
    thrust::for_each_n(
        thrust::device, thrust::counting_iterator<int>(0), 99,
        [=] __device__(int Index) { Raw[Index] ^= Odd << Shift; });
    thrust::sort(Values.begin(), Values.end());
    Drive = std::getenv("OTHER_OPERATOR")
                ? thrust::reduce(Values.begin(), Values.end(), Word{0},
                                 thrust::bit_xor<Word>())
                : thrust::reduce(Values.begin(), Values.end(), Word{0},
                                 thrust::plus<Word>());
  }
  std::printf("%llx\n", Drive);
}

static void rarerCopies(Word) {
  const cudaChannelFormatDesc Format = cudaCreateChannelDesc<int>();
  const cudaExtent Extent{BinCount * sizeof(Word), 2, 2};
  cudaStream_t Stream = nullptr;
  cudaMemPool_t Pool = nullptr;
  cudaArray_t Array = nullptr;
  cudaPitchedPtr Volume{};
  std::vector<Word> Host(4 * BinCount, 1);
  CHECK(cudaStreamCreate(&Stream));
  CHECK(cudaDeviceGetDefaultMemPool(&Pool, 0));
  CHECK(cudaMalloc3DArray(&Array, &Format, {8, 2, 2}));
  CHECK(cudaMalloc3D(&Volume, Extent));
  CHECK(cudaMemset3D(Volume, 2, Extent));
  CHECK(cudaHostRegister(Host.data(), Host.size() * sizeof(Word), 0));
  auto *Bins = static_cast<Word *>(Volume.ptr);
  const cudaPitchedPtr OnHost{Host.data(), Extent.width, Extent.width, 2};
  for (int Step = 0; Step < 100; ++Step) {
    stopPoint(Step);
    Word *Spare = nullptr;
    cudaMemcpy3DParms ToArray{}, FromArray{};
    ToArray = {nullptr, {}, OnHost,    Array,
               {},      {}, {8, 2, 2}, cudaMemcpyDefault};
    FromArray = {Array,      {},     {},        nullptr,
                 {64, 0, 0}, Volume, {8, 2, 2}, cudaMemcpyDefault};
    const cudaMemcpy3DPeerParms Peer{
        nullptr, {}, Volume, 0, nullptr, {512, 0, 0}, Volume, 0, {256, 2, 2}};
    CHECK(cudaMallocFromPoolAsync(&Spare, Extent.width, Pool, Stream));
    CHECK(cudaMemcpy3DAsync(&ToArray, Stream));
    CHECK(cudaMemcpy3DAsync(&FromArray, Stream));
    CHECK(cudaMemcpy3DPeerAsync(&Peer, Stream));
    CHECK(cudaMemcpyPeerAsync(Spare, 0, Bins, 0, Extent.width, Stream));
    tally<<<300, 4, 0, Stream>>>(Spare, 0);
    CHECK(cudaMemset2DAsync(Spare + 4, 64, Step, 3, 5, Stream));
    CHECK(cudaMemcpyToSymbolAsync(Parked, Spare + 8, sizeof Parked, 0,
                                  cudaMemcpyDefault, Stream));
    CHECK(
        cudaMemcpyAsync(Bins, Spare, Extent.width, cudaMemcpyDefault, Stream));
    CHECK(cudaMemcpyFromSymbolAsync(Host.data(), Parked, sizeof Parked, 0,
                                    cudaMemcpyDefault, Stream));
    CHECK(cudaStreamAddCallback(
        Stream,
        [](cudaStream_t, cudaError_t, void *First) {
          *static_cast<Word *>(First) *= 3;
        },
        Host.data(), 0));
    CHECK(cudaFreeAsync(Spare, Stream));

    if (Step % 5 == 4)
      CHECK(cudaStreamSynchronize(Stream));
  }
  printChecksum(Bins, Host.size());
  std::printf("%llx\n", Host[0]);
}

int main(int Count, char **Words) {
  return runScenario({{"barriers", barriers},
                      {"lambda-and-thrust", lambdaAndThrust},
                      {"host-device-lambda", hostDeviceLambda},
                      {"after-graph", afterGraph},
                      {"volume", volume},
                      {"illegal-address", illegalAddress},
                      {"allocate-beside-waiter", allocateBesideWaiter},
                      {"table", launchOnBins<throughTable>},
                      {"local-objects", launchOnBins<throughLocalObjects>},
                      {"stored-object", storedObject},
                      {"for-each", forEach},
                      {"block-barrier", launchOnBins<meetInBlock>},
                      {"texture", texture},
                      {"from-pool", fromPool},
                      {"algorithms", algorithms},
                      {"rarer-copies", rarerCopies}},
                     Count, Words);
}
