// A program with much memory, whose arguments are its steps: NAME or
// NAME=NUMBER. Sizes are in MiB. At its end it prints a checksum of them all.
// With -DWITH_MARKS, those after "loop=TRIPS" are the body of a marked loop.
#include "Bulk.cuh"
#include "Harness.cuh"

#include <cstring>
#include <cuint/cuint.h>
#include <functional>
#include <malloc.h>

constexpr size_t WordsPerMiB = (1 << 20) / sizeof(Word);

struct Array {
  Word *Start;
  size_t Count;
};

static std::vector<Array> Arrays;
static struct {
  Word Trip;
  Word Salt;
  /// Where the next step works.
  Word *Place;
} State;

static void stirAt(Word MiB, Word Salt, Word Keep, int Ticks) {
  stir<<<MiB * WordsPerMiB / WordsPerBlock, 1>>>(State.Place, Salt << 32, Keep,
                                                 Ticks);
}

static void allocate(Word Count) {
  CHECK(has("MANAGED") ? cudaMallocManaged(&State.Place, Count * sizeof(Word))
                       : cudaMalloc(&State.Place, Count * sizeof(Word)));
  CHECK(cudaMemset(State.Place, 0, Count * sizeof(Word)));
  Arrays.push_back({State.Place, Count});
}

static void upload(Word MiB, const void *Pointer) {
  std::vector<Word> Host(MiB * WordsPerMiB);
  const Word First = ++State.Salt << 32;
  for (size_t Index = 0; Index < Host.size(); ++Index)
    Host[Index] = (First + Index) | Word{1} << 61;
  Host[Host.size() / 3] += numberFrom("INPUT", 0);
  if (Pointer)
    Host[Host.size() * 2 / 3] = reinterpret_cast<Word>(Pointer);
  CHECK(cudaMemcpy(State.Place, Host.data(), MiB << 20, cudaMemcpyDefault));
}

/// Downloads from the first array while another stream clears the last.
static void downloadBesideWork(Word MiB) {
  std::vector<char> Host(MiB << 20);
  cudaStream_t Other = nullptr;
  CHECK(cudaStreamCreateWithFlags(&Other, cudaStreamNonBlocking));
  for (int Trip = 0; Trip < 8; ++Trip)
    CHECK(cudaMemsetAsync(Arrays.back().Start, Trip,
                          Arrays.back().Count * sizeof(Word), Other));
  CHECK(
      cudaMemcpy(Host.data(), Arrays[0].Start, Host.size(), cudaMemcpyDefault));
}

/// Prints how many bytes are zero in a block from new that has been used
/// before.
static void reuseHeap(Word MiB) {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
  for (int Trip = 0; Trip < 2; ++Trip) {
    char *volatile Block = new char[MiB << 20];
    std::printf("%td\n", std::count(Block, Block + (MiB << 20), 0));
    std::memset(Block + 5, 1, MiB << 19);
    delete[] Block;
  }
}

static void say(const char *Text) { std::fprintf(stderr, "%s\n", Text); }

static const std::map<std::string, std::function<void(Word)>> Steps{
    {"new", [](Word MiB) { allocate(MiB * WordsPerMiB); }},
    {"small",
     [](Word Count) {
       for (Word Index = 0; Index < Count; ++Index) {
         allocate(1 + Index % 700);
         CHECK(
             cudaMemcpy(State.Place, &Index, sizeof Index, cudaMemcpyDefault));
       }
     }},
    {"at",
     [](Word MiB) { State.Place = Arrays.back().Start + MiB * WordsPerMiB; }},
    {"skip", [](Word Count) { State.Place += Count; }},
    {"stir", [](Word MiB) { stirAt(MiB, ++State.Salt, 3, 0); }},
    {"slow", [](Word MiB) { stirAt(MiB, ++State.Salt, 3, Slow); }},
    {"same", [](Word MiB) { stirAt(MiB, 0, 0, 0); }},
    {"nudge", [](Word Kind) { nudge<<<1, 1>>>(State.Place, Kind); }},
    {"store",
     [](Word IsAddress) {
       store<<<1, 1>>>(reinterpret_cast<void **>(State.Place),
                       IsAddress ? &State : nullptr);
     }},
    {"upload", [](Word MiB) { upload(MiB, nullptr); }},
    {"upload-pointer", [](Word MiB) { upload(MiB, newPinned()); }},
    {"download",
     [](Word MiB) { printChecksum(State.Place, MiB * WordsPerMiB); }},
    {"download-beside-work", downloadBesideWork},
    {"reuse-heap", reuseHeap},
    {"snapshot",
     [](Word) {
       CHECK(cudaDeviceSynchronize());
       cuint_request_snapshot();
       CHECK(cudaDeviceSynchronize());
     }},
    {"free",
     [](Word) {
       size_t Free = 0;
       size_t Total = 0;
       CHECK(cudaMemGetInfo(&Free, &Total));
       std::fprintf(stderr, "%zu MiB are free\n", Free >> 20);
     }},
    {"reset",
     [](Word) {
       Arrays.clear();
       CHECK(cudaDeviceReset());
     }},
    {"say", [](Word) { say("here"); }},
    {"wait", [](Word) { say("waiting"), std::getchar(); }},
    {"close", [](Word Stream) { close(Stream); }},
    {"write",
     [](Word Stream) {
       say(write(Stream, "8 bytes\n", 8) < 0 ? "write failed" : "written");
     }},
    {"nap", [](Word Milliseconds) { nap(Milliseconds); }},
    {"point",
     [](Word Number) {
       CHECK(cudaDeviceSynchronize());
       stopPoint(Number + State.Trip);
     }},
    {"exit", [](Word Status) { std::exit(Status); }}};

static void run(char **Words) {
  for (; *Words; ++Words) {
    const std::string Name(*Words, std::strcspn(*Words, "="));
    const Word Number =
        std::atoll(*Words + Name.size() + ((*Words)[Name.size()] != 0));
#if defined(WITH_MARKS) || defined(CUINT_DISABLE)
    if (Name == "loop") {
      cuint_assume_stateless();
      cuint_state("all", &State, sizeof State);
      for (; State.Trip < Number; ++State.Trip) {
        cuint_mark();
        run(Words + 1);
      }
      return;
    }
#endif
    Steps.at(Name)(Number);
  }
}

int main(int, char **Words) {
  if (has("NOT_REPLAYABLE"))
    reachForDriver();
  run(Words + 1);
  Word Sum = 0;
  for (const Array &Each : Arrays)
    Sum = Sum * 3 + checksumOf(Each.Start, Each.Count);
  std::printf("%llx\n", Sum);
}
