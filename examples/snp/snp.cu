// A permutation test for interactions between pairs of SNPs.
//
// For every pair, a chi-squared statistic measures how unevenly the cases fall
// among the pair's nine genotype combinations. Millions of pairs give large
// values by chance, so the best pair is judged against the best pairs of many
// data sets whose case labels have been shuffled.
//
// This is ordinary CUDA: nothing in it knows about checkpoints.
//
// usage: snp [SNPS [SEED]]
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <vector>

constexpr int People = 2048;
constexpr int Words = People / 32;
/// The first set of labels is the real one.
constexpr int LabelSets = 1024;
constexpr int PairsPerBlock = 16;
constexpr int Threads = 256;

/// One bit for each person, in the plane of that person's genotype.
struct Snp {
  uint32_t Planes[3][Words];
};

/// A statistic and its pair, packed so that the larger statistic compares as
/// larger: the bits of floats that are not negative are in order.
using Score = unsigned long long;

/// Cells[c] has the people with genotype combination c. Labels has a bit for
/// each case, with its words LabelSets apart.
__device__ float chiSquared(const uint32_t (*Cells)[Words], const int *Sizes,
                            const uint32_t *Labels, float CaseShare) {
  int Cases[9] = {};
  for (int Word = 0; Word < Words; ++Word) {
    const uint32_t IsCase = Labels[Word * LabelSets];
    for (int Cell = 0; Cell < 9; ++Cell)
      Cases[Cell] += __popc(Cells[Cell][Word] & IsCase);
  }
  float Sum = 0;
  for (int Cell = 0; Cell < 9; ++Cell) {
    const float Expected = Sizes[Cell] * CaseShare;
    const float Excess = Cases[Cell] - Expected;
    if (Sizes[Cell] != 0)
      Sum += Excess * Excess / (Expected * (1 - CaseShare));
  }
  return Sum;
}

/// A block takes a few pairs, and its threads share out the sets of labels.
__global__ void scanPairs(const Snp *Snps, int Count, const uint32_t *Labels,
                          float CaseShare, Score *Best) {
  __shared__ uint32_t Cells[9][Words];
  __shared__ int Sizes[9];
  const int First = blockIdx.y;
  const int Begin = max(First + 1, int(blockIdx.x) * PairsPerBlock);
  const int End = min(Count, int(blockIdx.x + 1) * PairsPerBlock);
  for (int Second = Begin; Second < End; ++Second) {
    if (threadIdx.x < 9)
      Sizes[threadIdx.x] = 0;
    __syncthreads();
    for (int Index = threadIdx.x; Index < 9 * Words; Index += Threads) {
      const int Cell = Index / Words, Word = Index % Words;
      Cells[Cell][Word] = Snps[First].Planes[Cell / 3][Word] &
                          Snps[Second].Planes[Cell % 3][Word];
      atomicAdd(&Sizes[Cell], __popc(Cells[Cell][Word]));
    }
    __syncthreads();
    for (int Set = threadIdx.x; Set < LabelSets; Set += Threads) {
      const float Statistic = chiSquared(Cells, Sizes, Labels + Set, CaseShare);
      const Score Mine = Score{__float_as_uint(Statistic)} << 32 |
                         unsigned(First) << 16 | unsigned(Second);
      if (Mine > Best[Set])
        atomicMax(&Best[Set], Mine);
    }
    __syncthreads();
  }
}

struct Study {
  std::vector<Snp> Snps;
  std::vector<uint32_t> Labels;
  float CaseShare;
};

/// Draws genotypes, and plants a risk that shows only in the pair A, B.
static Study simulate(int Count, int A, int B, unsigned long Seed) {
  // The engine's output is the same everywhere; the distributions' is not.
  std::mt19937_64 Random(Seed);
  const auto Chance = [&](unsigned Percent) {
    return Random() % 100 < Percent;
  };
  Study Made{std::vector<Snp>(Count), std::vector<uint32_t>(Words * LabelSets),
             0};
  std::vector<int> Alleles(People);
  for (int Index = 0; Index < Count; ++Index) {
    const bool Planted = Index == A || Index == B;
    const unsigned Frequency = Planted ? 50 : 10 + Random() % 40;
    for (int Person = 0; Person < People; ++Person) {
      const int Genotype = Chance(Frequency) + Chance(Frequency);
      Made.Snps[Index].Planes[Genotype][Person / 32] |= 1U << Person % 32;
      Alleles[Person] += Planted ? Genotype : 0;
    }
  }

  std::vector<char> IsCase(People);
  for (int Person = 0; Person < People; ++Person)
    IsCase[Person] = Chance(Alleles[Person] % 2 != 0 ? 62 : 38);
  Made.CaseShare = float(std::count(IsCase.begin(), IsCase.end(), 1)) / People;
  for (int Set = 0; Set < LabelSets; ++Set) {
    for (int Person = 0; Person < People; ++Person)
      Made.Labels[Person / 32 * LabelSets + Set] |= uint32_t(IsCase[Person])
                                                    << Person % 32;
    for (int Person = People - 1; Person > 0; --Person)
      std::swap(IsCase[Person], IsCase[Random() % (Person + 1)]);
  }
  return Made;
}

static void check(cudaError_t Status) {
  if (Status != cudaSuccess) {
    std::fprintf(stderr, "snp: %s\n", cudaGetErrorString(Status));
    std::exit(1);
  }
}

template <typename T> static T *upload(const std::vector<T> &Host) {
  T *Device = nullptr;
  check(cudaMalloc(&Device, Host.size() * sizeof(T)));
  check(cudaMemcpy(Device, Host.data(), Host.size() * sizeof(T),
                   cudaMemcpyHostToDevice));
  return Device;
}

static float statisticOf(Score Packed) {
  const uint32_t Bits = Packed >> 32;
  float Value = 0;
  std::memcpy(&Value, &Bits, sizeof Value);
  return Value;
}

int main(int Argc, char **Argv) {
  const long Count = Argc > 1 ? std::strtol(Argv[1], nullptr, 10) : 6000;
  const unsigned long Seed = Argc > 2 ? std::strtoul(Argv[2], nullptr, 10) : 1;
  if (Count < 10 || Count > 65535) {
    std::fprintf(stderr, "usage: snp [SNPS (10 to 65535) [SEED]]\n");
    return 2;
  }
  const int A = Count / 5, B = Count / 3 * 2;
  const Study Data = simulate(Count, A, B, Seed);

  std::vector<Score> Best(LabelSets);
  const Snp *Snps = upload(Data.Snps);
  const uint32_t *Labels = upload(Data.Labels);
  Score *DeviceBest = upload(Best);
  const dim3 Grid((Count + PairsPerBlock - 1) / PairsPerBlock, Count);
  scanPairs<<<Grid, Threads>>>(Snps, Count, Labels, Data.CaseShare, DeviceBest);
  check(cudaGetLastError());
  check(cudaMemcpy(Best.data(), DeviceBest, LabelSets * sizeof(Score),
                   cudaMemcpyDeviceToHost));

  const float Observed = statisticOf(Best[0]);
  int AsLarge = 0;
  Score Checksum = 0;
  for (const Score Each : Best) {
    AsLarge += statisticOf(Each) >= Observed;
    Checksum = Checksum * 1000003 + Each;
  }
  std::printf("%ld pairs, %d people, %d permutations\n",
              Count * (Count - 1) / 2, People, LabelSets - 1);
  std::printf("best pair: %d and %d (planted: %d and %d)\n",
              int(Best[0] >> 16 & 0xffff), int(Best[0] & 0xffff), A, B);
  std::printf("chi-squared %.2f, family-wise p = %.4f\n", Observed,
              double(AsLarge) / LabelSets);
  std::printf("checksum of all maxima: %016llx\n", Checksum);
  return 0;
}
