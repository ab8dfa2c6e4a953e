// Ordinary MPI programs. Rank 0 prints the result.
#include "Harness.cuh"
#include "RandomFiles.h"
#include "Ranks.cuh"

#include <chrono>
#include <cuint/cuint.h>
#include <dlfcn.h>
#include <fstream>
#include <iomanip>
#include <mpi.h>
#include <numeric>
#include <random>
#include <sys/file.h>
#include <sys/stat.h>
#include <utility>

static int Rank, Size;
static Word BeforeInit;
static bool HadResult;

static int left() { return (Rank + Size - 1) % Size; }
static int right() { return (Rank + 1) % Size; }

/// Only the rank STOP_RANK stops itself.
static void step(long Point) {
  if (Rank == numberFrom("STOP_RANK", 0))
    stopPoint(Point);
}

static void printTotal(Word Own) {
  Word Total = 0;
  MPI_Reduce(&Own, &Total, 1, MPI_UNSIGNED_LONG_LONG, MPI_SUM, 0,
             MPI_COMM_WORLD);
  if (Rank == 0)
    std::printf("%llx\n", Total);
}

static void passOn(const Word *Out, Word *In) {
  MPI_Sendrecv(Out, 1, MPI_UNSIGNED_LONG_LONG, right(), 0, In, 1,
               MPI_UNSIGNED_LONG_LONG, left(), 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
}

static void exchange(Word *Edges) {
  Word Out = 0, In = 0;
  CHECK(cudaMemcpy(&Out, Edges + 1, sizeof Out, cudaMemcpyDefault));
  passOn(&Out, &In);
  CHECK(cudaMemcpy(Edges, &In, sizeof In, cudaMemcpyDefault));
}

static void halo(Word Seed) {
  Word *Bins = deviceZeros(BinCount), *Edges = deviceZeros(2);
  for (int Step = 0; Step < 100; ++Step) {
    step(Step);
    advance<<<2, 4>>>(Bins, Edges, Seed + Step + Rank, Slow);
    exchange(Edges);
    if (Rank == Size - 1 && Step == numberFrom("ASK_AT", -1))
      cuint_request_stop();
  }
  printTotal(checksumOf(Bins, BinCount));
}

/// With ASK_AT, the ranks do not keep in step, and the last one asks there for
/// a stop or, with Snapshot, for that.
static void apart(Word Snapshot) {
  Word *Bins = deviceZeros(BinCount), *Edges = deviceZeros(2);
  for (int Step = 0; Step < 40; ++Step) {
    step(Step);
    advance<<<2, 4>>>(Bins, Edges, Step, 0);
    if (!has("ASK_AT"))
      MPI_Barrier(MPI_COMM_WORLD);
    if (Rank == Size - 1 && Step == numberFrom("ASK_AT", -1)) {
      CHECK(cudaDeviceSynchronize());
      Snapshot ? cuint_request_snapshot() : cuint_request_stop();
      setenv("HAS_ASKED", "1", 1);
    }
  }
  printTotal(checksumOf(Bins, BinCount));
}

/// Any two runs differ, so ranks that resume from no consistent cut are
/// refused.
static void noisy(Word Steps) {
  Word *Sums = deviceZeros(2), *Edges = deviceZeros(2);
  for (Word Step = 0; Step < Steps; ++Step) {
    improvise<<<1, 1>>>(Sums, Edges);
    exchange(Edges);
  }
  Word Own[2] = {}, Last = 0, Sent = 0;
  CHECK(cudaMemcpy(Own, Sums, sizeof Own, cudaMemcpyDefault));
  CHECK(cudaMemcpy(&Last, Edges, sizeof Last, cudaMemcpyDefault));
  passOn(&Own[1], &Sent);
  printTotal(Own[0] + Last == Sent ? 0 : 1);
}

/// Rank 0 has no GPU. It hands tasks to whoever asks, each with a seed that it
/// has drawn, and prints how many results are wrong.
static void farm(Word Tasks) {
  Word Result = 0;
  if (Rank != 0) {
    Word *Bins = deviceZeros(BinCount);
    for (Word Seed = 0;;) {
      MPI_Sendrecv(&Result, 1, MPI_UNSIGNED_LONG_LONG, 0, 0, &Seed, 1,
                   MPI_UNSIGNED_LONG_LONG, 0, 0, MPI_COMM_WORLD,
                   MPI_STATUS_IGNORE);
      if (Seed == 0)
        return;
      CHECK(cudaMemset(Bins, 0, sizeof Result));
      compute<<<1, 1>>>(Bins, Seed, Slow * (1 + Seed % 7));
      CHECK(cudaMemcpy(&Result, Bins, sizeof Result, cudaMemcpyDefault));
    }
  }
  const Word Base = BeforeInit + std::random_device()() +
                    std::chrono::system_clock::now().time_since_epoch().count();
  std::vector<Word> Given(Size), Inbox(Size);
  std::vector<MPI_Request> Awaited(Size, MPI_REQUEST_NULL);
  const auto Await = [&](int From) {
    if (has("WAIT_ANY"))
      MPI_Irecv(&Inbox[From], 1, MPI_UNSIGNED_LONG_LONG, From, 0,
                MPI_COMM_WORLD, &Awaited[From]);
  };
  for (int From = 1; From < Size; ++From)
    Await(From);
  Word Wrong = 0;
  for (Word Task = 0; Task < Tasks + Size - 1; ++Task) {
    step(Task);
    MPI_Status Status;
    if (int From = 0; has("WAIT_ANY")) {
      MPI_Waitany(Size, Awaited.data(), &From, &Status);
      Result = Inbox[From];
    } else if (MPI_Request Request; has("RACE")) {
      MPI_Irecv(&Result, 1, MPI_UNSIGNED_LONG_LONG, MPI_ANY_SOURCE, 0,
                MPI_COMM_WORLD, &Request);
      MPI_Wait(&Request, &Status);
    } else {
      MPI_Recv(&Result, 1, MPI_UNSIGNED_LONG_LONG, MPI_ANY_SOURCE, 0,
               MPI_COMM_WORLD, &Status);
    }
    Word &Seed = Given[Status.MPI_SOURCE];
    const Word Mixed = Seed * 0x9e3779b97f4a7c15;
    Wrong += Result != (Mixed ^ Mixed >> 29);
    Seed = Task < Tasks ? (Base + Task) % 1000000007 + 1 : 0;
    MPI_Send(&Seed, 1, MPI_UNSIGNED_LONG_LONG, Status.MPI_SOURCE, 0,
             MPI_COMM_WORLD);
    if (Seed != 0)
      Await(Status.MPI_SOURCE);
  }
  std::printf("%llu\n", Wrong);
}

/// Rank 0 is in one long launch, and the others in MPI_Recv.
static void blocked(Word Seed) {
  Word *Bins = deviceZeros(BinCount);
  compute<<<1, 4>>>(Bins, Seed, 0);
  CHECK(cudaDeviceSynchronize());
  MPI_Barrier(MPI_COMM_WORLD);
  if (Rank == 0)
    compute<<<longGrid(), 4>>>(Bins, Seed, 2 * Slow);
  Word Sum = checksumOf(Bins, BinCount), Other = 0;
  for (int To = 1; Rank == 0 && To < Size; ++To)
    MPI_Send(&Sum, 1, MPI_UNSIGNED_LONG_LONG, To, 0, MPI_COMM_WORLD);
  if (Rank != 0)
    MPI_Recv(&Other, 1, MPI_UNSIGNED_LONG_LONG, 0, 0, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
  printTotal(Sum * 3 + Other);
}

/// This needs an MPI that can reach device memory, as any can the stand-in's.
static void direct(Word Seed) {
  Word *Bins = deviceZeros(BinCount), *Edges = deviceZeros(2);
  advance<<<2, 4>>>(Bins, Edges, Seed + Rank, 0);
  CHECK(cudaDeviceSynchronize());
  if (MPI_Request Request; has("NONBLOCKING")) {
    MPI_Irecv(Edges, 1, MPI_UNSIGNED_LONG_LONG, left(), 0, MPI_COMM_WORLD,
              &Request);
    MPI_Send(Edges + 1, 1, MPI_UNSIGNED_LONG_LONG, right(), 0, MPI_COMM_WORLD);
    MPI_Wait(&Request, MPI_STATUS_IGNORE);
  } else if (MPI_Datatype Type; has("BY_TYPE")) {
    const auto Address = reinterpret_cast<MPI_Aint>(Edges + 1);
    MPI_Type_create_hindexed_block(1, 1, &Address, MPI_LONG_LONG, &Type);
  } else if (has("BY_NAME")) {
    dlsym(RTLD_DEFAULT, "MPI_Send");
  } else {
    passOn(Edges + 1, Edges);
  }
  advance<<<longGrid(), 4>>>(Bins, Edges, Seed, Slow);
  printTotal(checksumOf(Bins, BinCount));
}

/// Loads LIBRARY twice; REPLACEMENT takes its place in between.
static void reloaded(Word Seed) {
  const char *const Path = std::getenv("LIBRARY");
  void *const First = dlopen(Path, RTLD_NOW);
  blocked(Seed);
  dlclose(First);
  if (Rank == 0)
    std::rename(std::getenv("REPLACEMENT"), Path);
  MPI_Barrier(MPI_COMM_WORLD);
  dlopen(Path, RTLD_NOW);
  blocked(Seed);
}

static void file(Word Seed) {
  MPI_File File;
  MPI_File_open(MPI_COMM_WORLD, std::getenv("FILE"),
                MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &File);
  MPI_File_write_at_all(File, Rank * sizeof Rank, &Rank, 1, MPI_INT,
                        MPI_STATUS_IGNORE);
  blocked(Seed);
  MPI_File_close(&File);
}

/// Ranks that lack the runtime must see no message of its.
static void collective(Word) {
  long long Value = -5;
  MPI_Request Request;
  MPI_Iallreduce(MPI_IN_PLACE, &Value, 1, MPI_LONG_LONG, MPI_MAX,
                 MPI_COMM_WORLD, &Request);
  MPI_Wait(&Request, MPI_STATUS_IGNORE);
  printTotal(Value + checksumOf(deviceZeros(1), 1));
}

// It runs after the runtime's own, as a library's would.
__attribute__((destructor(101))) static void finalizeLate() {
  if (has("LATE_FINALIZE"))
    MPI_Finalize();
}

/// The ranks share a directory, a log and a table, and each has a file of its
/// own.
static void outputs(Word Seed) {
  if (Rank == 0 &&
      (HadResult || mkdir("out", 0777) != 0 || !std::ofstream("result")))
    MPI_Abort(MPI_COMM_WORLD, 4);
  MPI_Barrier(MPI_COMM_WORLD);
  std::ofstream Own("out/" + std::to_string(Rank), std::ios::app);
  MPI_File Table;
  MPI_File_open(MPI_COMM_WORLD, "table", MPI_MODE_CREATE | MPI_MODE_RDWR,
                MPI_INFO_NULL, &Table);
  Word *Bins = deviceZeros(BinCount), *Edges = deviceZeros(2);
  for (int Step = 0; Step < 100; ++Step) {
    step(Step);
    advance<<<2, 4>>>(Bins, Edges, Seed + Step + Rank, 0);
    exchange(Edges);
    Word Sum = 0;
    const MPI_Offset Place = (Step % 10 * Size + Rank) * 8L;
    MPI_File_read_at(Table, Place, &Sum, 8, MPI_BYTE, MPI_STATUS_IGNORE);
    Sum += checksumOf(Bins, BinCount);
    MPI_File_write_at(Table, Place, &Sum, 8, MPI_BYTE, MPI_STATUS_IGNORE);
    Own << Sum << std::endl;
    if (Step % Size == Rank)
      std::ofstream("log", std::ios::app) << Step << '\n';
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_File_close(&Table);
  if (Rank == 0)
    std::rename("out/1", "second");
  printTotal(checksumOf(Bins, BinCount));
}

/// The ranks append to a log in turn, and lengthen a table by MPI-IO. Every ten
/// steps, the first renames or removes the log.
static void rotates(Word Seed) {
  Word *Bins = deviceZeros(BinCount), *Edges = deviceZeros(2);
  for (int Step = 0; Step < 45; ++Step) {
    advance<<<2, 4>>>(Bins, Edges, Seed + Step + Rank, 0);
    const Word Sum = checksumOf(Bins, BinCount);
    MPI_File Table;
    MPI_Offset End = 0;
    MPI_File_open(MPI_COMM_WORLD, "table", MPI_MODE_CREATE | MPI_MODE_WRONLY,
                  MPI_INFO_NULL, &Table);
    MPI_File_get_size(Table, &End);
    for (int Turn = Size; Turn-- > 0;) {
      MPI_Barrier(MPI_COMM_WORLD);
      if (Turn != Rank)
        continue;
      MPI_File_write_at(Table, End + Rank * 8L, &Sum, 8, MPI_BYTE,
                        MPI_STATUS_IGNORE);
      std::ofstream("log", std::ios::app) << Sum << '\n';
    }
    MPI_File_close(&Table);
    if (Rank == 0 && Step % 10 == 9)
      Step < 20 ? std::rename("log", ("log." + std::to_string(Step)).c_str())
                : std::remove("log");
    step(Step);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  printTotal(checksumOf(Bins, BinCount));
}

/// All ranks at once empty one file, replace another, and remove a third that
/// they have written together. Each step depends on what the last has left.
static void crowds(Word Seed) {
  Word *Bins = deviceZeros(BinCount), *Edges = deviceZeros(2);
  for (int Step = 0; Step < 20; ++Step) {
    advance<<<2, 4>>>(Bins, Edges, Seed + Step, 0);
    std::string Log, Table;
    std::getline(std::ifstream("log"), Log);
    std::getline(std::ifstream("table"), Table);
    const Word Sum = std::hash<std::string>()(Log + Table);
    MPI_Barrier(MPI_COMM_WORLD);
    std::ofstream Emptied("table");
    const std::string Draft = "draft-" + std::to_string(Rank);
    std::ofstream(Draft) << Sum << '\n';
    std::rename(Draft.c_str(), "log");
    std::ofstream("scratch", std::ios::app) << Sum;
    MPI_Barrier(MPI_COMM_WORLD);
    Emptied << Sum << std::endl;
    std::remove("scratch");
    step(Step);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  printTotal(checksumOf(Bins, BinCount));
}

/// Each rank appends to a dump of its own in each step, and the first removes
/// the older dumps, or has a CHILD do that. It also makes a journal that has
/// its header before its name, and late in the run it replaces the user's
/// table.
static void dumps(Word Seed) {
  Word *Bins = deviceZeros(BinCount), *Edges = deviceZeros(2);
  const auto FolderOf = [](int Step) { return "step-" + std::to_string(Step); };
  if (const int Draft = open(".", O_TMPFILE | O_WRONLY, 0666);
      Rank == 0 &&
      (write(Draft, "header\n", 7) != 7 ||
       linkat(AT_FDCWD, ("/proc/self/fd/" + std::to_string(Draft)).c_str(),
              AT_FDCWD, "journal", AT_SYMLINK_FOLLOW) != 0))
    MPI_Abort(MPI_COMM_WORLD, 4);
  for (int Step = 0; Step < 40; ++Step) {
    advance<<<2, 4>>>(Bins, Edges, Seed + Step, 0);
    mkdir(FolderOf(Step).c_str(), 0777);
    std::ofstream(FolderOf(Step) + "/" + std::to_string(Rank), std::ios::app)
        << std::setw(250) << Step;
    MPI_Barrier(MPI_COMM_WORLD);
    if (Rank == Step % Size)
      std::ofstream("journal", std::ios::app) << Step << '\n';
    if (Rank == 0 && !has("CHILD"))
      std::filesystem::remove_all(FolderOf(Step - 2));
    else if (Rank == 0 &&
             std::system(("rm -rf " + FolderOf(Step - 2)).c_str()) != 0)
      MPI_Abort(MPI_COMM_WORLD, 4);
    if (Rank == 0 && Step == 35) {
      std::ofstream("draft") << std::ifstream("table").rdbuf() << Step;
      std::rename("draft", "table");
    }
    step(Step);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  printTotal(checksumOf(Bins, BinCount));
}

#ifndef WITH_MARKS
#undef cuint_mark
#define cuint_mark() 0
#endif

/// Names Value, unless that is the MISTAKE.
template <typename T> static void keep(const char *Name, T &Value) {
  if (!has("MISTAKE") || std::getenv("MISTAKE") != std::string(Name))
    cuint_state(Name, &Value, sizeof Value);
}

static void writeFrame(int Step, Word Value) {
  const std::string Name = "frame-" + std::to_string(Step);
  MPI_File Frame;
  MPI_File_open(MPI_COMM_WORLD, Name.c_str(), MPI_MODE_CREATE | MPI_MODE_WRONLY,
                MPI_INFO_NULL, &Frame);
  MPI_File_write_at(Frame, Rank * 8L, &Value, 8, MPI_BYTE, MPI_STATUS_IGNORE);
  MPI_File_close(&Frame);
}

/// Two rounds of a loop with nonblocking calls on device memory. The ranks
/// share a log and frames, and each has a file of its own. Every LATE trips, a
/// message is received only after the next mark. With STAGED, messages go
/// through host memory, for an MPI that is not CUDA-aware.
static void marked(Word Seed) {
  const int Late = numberFrom("LATE", 0), Steps = numberFrom("STEPS", 50);
  const bool IsStaged = has("STAGED");
  std::ifstream("parameters") >> Seed;
  std::ofstream Own("rank-" + std::to_string(Rank));
  Own << "header" << std::endl;
  const int Console = has("REOPENS") ? dup(STDOUT_FILENO) : -1;
  if (Console >= 0 &&
      !std::freopen(("out-" + std::to_string(Rank)).c_str(), "w", stdout))
    MPI_Abort(MPI_COMM_WORLD, 4);
  Word *Bins = deviceZeros(BinCount);
  Word *Edges = deviceZeros(2), *Other = deviceZeros(2);
  Word Sum = 0, Note = 0;
  int Round = 0, Step = 0;
  MPI_Request Requests[2];
  keep("sum", Sum);
  keep("round", Round);
  keep("step", Step);
  keep("edges", Edges);
  keep("other", Other);
  for (; Round < 2; ++Round)
    for (Step = 0; Step < Steps; ++Step) {
      if (cuint_mark())
        std::fprintf(stderr, "jumped to trip %d\n", Round * Steps + Step);
      if (Late != 0 && Step != 0 && (Step - 1) % Late == 0)
        MPI_Recv(&Note, 1, MPI_UNSIGNED_LONG_LONG, left(), 1, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
      step(Round * Steps + Step);
      advance<<<2, 4>>>(Bins, Edges, Seed + Step + Rank + std::rand(), 0);
      CHECK(cudaDeviceSynchronize());
      Word In = 0, Out = 0;
      if (IsStaged)
        CHECK(cudaMemcpy(&Out, Edges + 1, sizeof Out, cudaMemcpyDefault));
      MPI_Irecv(IsStaged ? &In : Other, 1, MPI_UNSIGNED_LONG_LONG, left(), 0,
                MPI_COMM_WORLD, &Requests[0]);
      MPI_Isend(IsStaged ? &Out : Edges + 1, 1, MPI_UNSIGNED_LONG_LONG, right(),
                0, MPI_COMM_WORLD, &Requests[1]);
      MPI_Waitall(2, Requests, MPI_STATUSES_IGNORE);
      if (IsStaged)
        CHECK(cudaMemcpy(Other, &In, sizeof In, cudaMemcpyDefault));
      std::swap(Edges, Other);
      Sum += checksumOf(Bins, BinCount) + std::exchange(Note, 0);
      if (Late != 0 && Step % Late == 0 && Step + 1 < Steps)
        MPI_Send(&Sum, 1, MPI_UNSIGNED_LONG_LONG, right(), 1, MPI_COMM_WORLD);
      Own << Sum << std::setprecision(12) << ' ' << Step / 7.0 << '\n';
      if (Step % Size == Rank)
        std::ofstream("log", std::ios::app) << Step << '\n';
      if (Console >= 0)
        std::printf("%llx\n", Sum);
      if (Step % 10 == 0)
        writeFrame(Step, Sum);
      nap(numberFrom("NAP", 0));
      MPI_Barrier(MPI_COMM_WORLD);
    }
  if (Console >= 0 && std::fflush(stdout) == 0)
    dup2(Console, STDOUT_FILENO);
  printTotal(Sum);
}

/// Runs a hundred trips, each between a mark and a barrier.
template <typename Callable> static void markedTrips(Callable Trip) {
  int Step = 0;
  keep("step", Step);
  for (; Step < 100; ++Step) {
    if (cuint_mark())
      std::fprintf(stderr, "jumped to trip %d\n", Step);
    step(Step);
    Trip(Step);
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

/// The last rank's set-up makes a file. All read it, and then it is removed.
/// With 2, the first rank holds a lock on another.
static void scratch(Word How) {
  const auto Locks = [&] {
    return How == 2 && Rank == 0 &&
           flock(open("lock", O_RDWR | O_CREAT, 0666), LOCK_EX | LOCK_NB) == 0;
  };
  Locks();
  Word *Bins = deviceZeros(BinCount), *Edges = deviceZeros(2);
  if (Rank == Size - 1)
    std::ofstream("scratch") << 7;
  MPI_Barrier(MPI_COMM_WORLD);
  markedTrips([&](int Step) {
    Word Added = 0;
    if (Step == 2)
      std::ifstream("scratch") >> Added;
    if (Step == 3 && Rank == Size - 1)
      std::remove("scratch");
    advance<<<2, 4>>>(Bins, Edges, Step + Added, 0);
    nap(numberFrom("NAP", 0));
  });
  printTotal(checksumOf(Bins, BinCount) + Locks());
}

/// With 1 a child moves the log, and with 2 it copies and empties it; with 3
/// and 4 the rank does the same. With 5 a child compresses the log. With 6 the
/// log stays, and a child removes the last summary before the rank writes the
/// next.
static bool makeSegment(Word How, const std::string &Name) {
  if (How == 6)
    return std::system("rm -f summary") == 0 && std::ofstream("summary")
                                                    << Name;
  const std::string Command = How == 1 ? "mv notes " + Name
                              : How == 2
                                  ? "cp notes " + Name + "; : >notes"
                                  : "gzip -n notes && mv notes.gz " + Name;
  if (How == 4)
    std::ofstream(Name) << std::ifstream("notes").rdbuf();
  return (How == 3   ? std::rename("notes", Name.c_str())
          : How == 4 ? truncate("notes", 0)
                     : std::system(Command.c_str())) == 0;
}

/// The ranks append to a log in turn, or with ONE_WRITER the last one alone.
/// The first makes a segment of every twenty lines. From the trip SLOW_FROM on,
/// the trips are so long that a stop is saved within the same segment.
static void segments(Word How) {
  Word *Bins = deviceZeros(BinCount), *Edges = deviceZeros(2);
  markedTrips([&](int Step) {
    advance<<<2, 4>>>(Bins, Edges, Step, 0);
    if (Rank == (has("ONE_WRITER") ? Size - 1 : Step % Size))
      std::ofstream("notes", std::ios::app) << 100 + Step << '\n';
    nap(Step >= numberFrom("SLOW_FROM", 100) ? 100 : 0);
    MPI_Barrier(MPI_COMM_WORLD);
    if (Step % 20 == 19 && Rank == 0 && !makeSegment(How, std::to_string(Step)))
      MPI_Abort(MPI_COMM_WORLD, 4);
  });
  printTotal(checksumOf(Bins, BinCount));
}

static void dieIn(long Microseconds) {
  sigevent Kill{};
  Kill.sigev_signo = SIGKILL;
  const itimerspec When{{}, {0, 1000 * Microseconds}};
  timer_t Timer{};
  if (timer_create(CLOCK_MONOTONIC, &Kill, &Timer) != 0 ||
      timer_settime(Timer, 0, &When, nullptr) != 0)
    MPI_Abort(MPI_COMM_WORLD, 4);
}

/// In each step, ranks that are drawn at random change the files in one folder,
/// one after another. Meanwhile the first two each change a folder of their
/// own.
static void shuffles(Word Seed) {
  Word *Bins = deviceZeros(BinCount), *Edges = deviceZeros(2);
  int Step = 0;
  keep("step", Step);
  for (; Step < 16; ++Step) {
    if (Step == numberFrom("SAVE_AT", -1))
      cuint_request_snapshot();
    if (cuint_mark())
      std::fprintf(stderr, "jumped to trip %d\n", Step);
    if (Step == numberFrom("KILL_AT", -1) && Rank == numberFrom("STOP_RANK", 0))
      dieIn(numberFrom("KILL_AFTER", 1));
    advance<<<2, 4>>>(Bins, Edges, Step, 0);
    std::mt19937_64 Dice(Seed * 1000003 + Step + checksumOf(Bins, BinCount));
    for (int Turn = 0; Turn < 12; ++Turn) {
      const Word Draw = Dice();
      if (Draw % Size == static_cast<Word>(Rank))
        RandomFiles("a", Draw).change();
      else if (Rank < 2)
        RandomFiles(Rank == 0 ? "b" : "c", Draw + Rank).change();
      MPI_Barrier(MPI_COMM_WORLD);
    }
    // The kill falls within two steps.
    while (Step > numberFrom("KILL_AT", Step))
      nap(1000);
  }
  printTotal(checksumOf(Bins, BinCount));
}

int main(int Count, char **Words) {
  HadResult = access("result", F_OK) == 0;
  BeforeInit = std::chrono::steady_clock::now().time_since_epoch().count();
  if (has("GPU_FIRST"))
    deviceZeros(1);
  int Level = -1;
  MPI_Init_thread(&Count, &Words, MPI_THREAD_FUNNELED, &Level);
  MPI_Comm_rank(MPI_COMM_WORLD, &Rank);
  MPI_Comm_size(MPI_COMM_WORLD, &Size);
  int Later = -1;
  MPI_Query_thread(&Later);
  if (Level != MPI_THREAD_FUNNELED || Later != Level)
    return 3;
  runScenario({{"help", [](Word) {}},
               {"collective", collective},
               {"halo", halo},
               {"apart", apart},
               {"noisy", noisy},
               {"farm", farm},
               {"blocked", blocked},
               {"reloaded", reloaded},
               {"file", file},
               {"outputs", outputs},
               {"rotates", rotates},
               {"crowds", crowds},
               {"dumps", dumps},
               {"marked", marked},
               {"scratch", scratch},
               {"segments", segments},
               {"shuffles", shuffles},
               {"direct", direct}},
              Count, Words);
  if (has("NO_FINALIZE"))
    return 7;
  if (!has("LATE_FINALIZE"))
    MPI_Finalize();
  if (Rank != 0 || !has("FAIL_LATE"))
    return 0;
  nap(300);
  return 7;
}
