// Programs that write files, print, and take signals, as simulation codes do.
// Each makes STEPS steps, which are its stop points. WITH_MARKS marks the loop.
#include "Harness.cuh"

#include "Files.cuh"
#include "RandomFiles.h"

#include <climits>
#include <condition_variable>
#include <deque>
#include <dirent.h>
#include <glob.h>
#include <iostream>
#include <mutex>
#include <set>
#include <sys/signalfd.h>
#include <thread>

#ifdef WITH_MARKS
#include <cuint/cuint.h>
#endif

static volatile sig_atomic_t IsToEnd = 0;
static Word *Value;

static void vouch() {
#ifdef WITH_MARKS
  cuint_assume_named();
#endif
}

/// Calls Trip with each step's number and result.
template <typename Callable> static void simulate(Callable Trip) {
  static long Step;
  Value = deviceZeros(1);
#ifdef WITH_MARKS
  cuint_state("step", &Step, sizeof Step);
  cuint_assume_stateless();
#endif
  for (const long Steps = numberFrom("STEPS", 100); Step < Steps && !IsToEnd;
       ++Step) {
    // Only a mark serves the stop of a program that is not replayable.
    if (Step == numberFrom("STOP_AT", -1))
      std::raise(numberFrom("STOP_SIGNAL", SIGTERM));
    // An image is taken wherever the program has got to.
    while (has("STOP_WAITS") && Step == numberFrom("STOP_AT", -1))
      nap(20);
#ifdef WITH_MARKS
    // The tests' injected faults count from here to the end of the mark.
    if (has("FAULT_AT"))
      setenv("IN_MARK", "1", 1);
    if (Step == numberFrom("SAVE_AT", -1))
      cuint_request_snapshot();
    cuint_mark();
    if (has("FAULT_AT"))
      unsetenv("IN_MARK");
#endif
    Word Result = 0;
    stir<<<1, 1>>>(Value, numberFrom("DRIVE", 1));
    CHECK(cudaMemcpy(&Result, Value, sizeof Result, cudaMemcpyDefault));
    Trip(Step, Result);
    nap(numberFrom("STEP_TIME", 0));
  }
}

/// With FORTRAN, loads the library of that name.
static void loadFortran() {
  if (has("FORTRAN") && !dlopen(std::getenv("FORTRAN"), RTLD_NOW | RTLD_GLOBAL))
    std::exit(3);
}

static void records(Word) {
  if (access("summary", F_OK) == 0)
    return void(std::puts("there is nothing to do"));
  std::ofstream Summary("summary"), Table("table");
  FILE *Energies = std::fopen("energies", "a"),
       *Frames = std::fopen("frames", "w");
  int Earlier = 0;
  std::ifstream("restart") >> Earlier;
  if (mkdir("steps", 0777) != 0)
    std::exit(1);
  Table << "step result\n";
  std::fputs("0000 frames\n", Frames);
  std::printf("after %d earlier steps\n", Earlier);
  simulate([&](long Step, Word Result) {
    std::printf("step %ld: %llx\n", Step, Result);
    std::fprintf(Energies, "%ld %llx\n", Step, Result);
    Table << Step << ' ' << Result << '\n';
    std::ofstream("spool", std::ios::app) << Result % 1000 << '\n';
    if (Step % 10 != 9)
      return;
    std::fflush(stdout);
    // A frame goes at the end, and its count in the header.
    std::fprintf(Frames, "%llx\n", Result);
    const long End = std::ftell(Frames);
    std::rewind(Frames);
    std::fprintf(Frames, "%04ld", Step / 10 + 1);
    std::fseek(Frames, End, SEEK_SET);
    const int Own = open(("steps/" + std::to_string(Step)).c_str(),
                         O_CREAT | O_EXCL | O_WRONLY, 0666);
    if (write(Own, &Result, sizeof Result) < 0 || close(Own) != 0)
      std::exit(1);
    std::ofstream("restart.new") << Earlier + Step + 1;
    std::rename("restart.new", "restart");
  });
  long Total = 0;
  std::ifstream Spool("spool");
  for (long Each = 0; Spool >> Each;)
    Total += Each;
  std::remove("spool");
  Summary << Total << '\n';
}

/// Appends to the file in LOG, or else to descriptor 3. With Reopens, it opens
/// the file for each line.
static void appends(Word Reopens) {
  const auto Open = [] {
    return has("LOG") ? std::fopen(std::getenv("LOG"), "a") : fdopen(3, "a");
  };
  FILE *Log = Open();
  simulate([&](long Step, Word Result) {
    std::fprintf(Log, "%ld %llx\n", Step, Result);
    std::fflush(Log);
    if (Reopens == 2 && std::fclose(Log) == 0)
      Log = Open();
  });
  std::exit(static_cast<int>(numberFrom("STATUS", 0)));
}

/// Adds to a table in place, through a descriptor or through a mapping that
/// lasts.
static void updates(Word Maps) {
  constexpr size_t Count = 1 << 16;
  const int File = open("table", O_RDWR | O_CREAT, 0666);
  if (ftruncate(File, Count * sizeof(Word)) != 0)
    std::exit(1);
  auto *const Table = static_cast<Word *>(
      Maps == 2 ? mmap(nullptr, Count * sizeof(Word), PROT_READ | PROT_WRITE,
                       MAP_SHARED, File, 0)
                : nullptr);
  simulate([&](long Step, Word Result) {
    const size_t Index = Step * 3001 % Count;
    const auto Offset = static_cast<off_t>(Index * sizeof(Word));
    Word Old = 0;
    if (Table)
      Table[Index] += Result;
    else if (pread(File, &Old, sizeof Old, Offset) < 0 ||
             pwrite(File, &(Old += Result), sizeof Old, Offset) < 0)
      std::exit(1);
  });
}

/// Writes a count that is not named state, and so is wrong after a jump. With
/// 2, writes its process's ID.
static void counts(Word How) {
  long Count = 0;
  vouch();
  simulate([&](long, Word) { ++Count; });
  std::ofstream("count") << (How == 2 ? getpid() : Count) << '\n';
  std::puts("done");
}

/// Writes under names that differ in each run, and renames the result at its
/// end.
static void temporary(Word) {
  char Folder[] = "scratch-XXXXXX", Name[] = "result-XXXXXX";
  FILE *const Out = fdopen(mkstemp(Name), "w");
  const std::string Spool =
      std::string(mkdtemp(Folder)) + "/" + std::to_string(getpid());
  std::ofstream(Spool) << "first\n";
  simulate([&](long Step, Word Result) {
    std::fprintf(Out, "%llx\n", Result);
    std::ofstream(Spool, std::ios::app) << Step << '\n';
  });
  if (std::rename(Name, "result") != 0 ||
      std::rename(Spool.c_str(), "spool") != 0 || rmdir(Folder) != 0)
    std::exit(1);
}

/// Closes all descriptors that it does not know, and then has many files.
static void closesAll(Word AtOnce) {
  std::puts("begin");
  std::fflush(stdout);
  std::ofstream("first") << 1;
#if __GLIBC_PREREQ(2, 34)
  if (AtOnce == 2)
    closefrom(3);
#endif
  for (int Number = 3; AtOnce != 2 && Number < 1024; ++Number)
    close(Number);
  std::vector<std::ofstream> Logs;
  for (int Each = 0; Each < 8; ++Each)
    Logs.emplace_back(std::to_string(Each), std::ios::app);
  simulate([&](long Step, Word) {
    Logs[Step % 8] << Step << std::endl;
    std::cout << Step << std::endl;
  });
}

static void fortranUnit(Word) {
  loadFortran();
  auto *const Write =
      reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "put_line"));
  Write(-1);
  simulate([&](long Step, Word) { Write(static_cast<int>(Step)); });
}

/// Hands each frame to a slow thread, which waits for work or polls for it.
static void writerThread(Word Polls) {
  std::mutex Lock;
  std::condition_variable Changed;
  std::deque<Word> Queue;
  bool IsOver = false;
  // The queue is empty at a mark, but moves through the heap.
  vouch();
  std::thread Writer([&] {
    FILE *const Out = std::fopen("frames", "w");
    for (std::unique_lock Held(Lock); !IsOver || !Queue.empty();) {
      if (Polls != 2)
        Changed.wait(Held, [&] { return IsOver || !Queue.empty(); });
      const std::deque<Word> Taken = std::exchange(Queue, {});
      Held.unlock();
      nap(5);
      for (const Word Each : Taken)
        std::fprintf(Out, "%llx\n", Each);
      std::fflush(Out);
      Held.lock();
    }
  });
  const auto Hand = [&](const auto &Change) {
    const std::lock_guard Held(Lock);
    Change();
    Changed.notify_one();
  };
  simulate([&](long, Word Result) { Hand([&] { Queue.push_back(Result); }); });
  Hand([&] { IsOver = true; });
  Writer.join();
}

static void seeded(Word Seed) {
  loadFortran();
  const auto Change = [&](long Step, Word Result) {
    const auto InFolder = [&](const char *Folder) {
      RandomFiles Files(Folder, Seed * 1000003 + Step * 101 + *Folder + Result);
      for (int Count = 0; Count < 3; ++Count)
        Files.change();
    };
    std::thread Second(InFolder, "b"), Third(InFolder, "c");
    InFolder("a");
    Second.join();
    Third.join();
    std::printf("step %ld\n", Step);
  };
  Change(-1, 0);
  simulate(Change);
}

/// Writes through links, and to a device and a FIFO.
static void special(Word) {
  if (symlink("target", "dangling") != 0 || mkfifo("made", 0666) != 0)
    std::exit(1);
  simulate([](long Step, Word) {
    for (const char *Path : {"link", "dangling", "folder-link/file",
                             "/dev/null", "fifo", "/dev/stdout"})
      std::ofstream(Path, std::ios::app) << Step << '\n';
  });
}

/// One step reads a file, and the later ones use what it has held. With 2 it
/// opens the file for writing too, and the set-up makes it if it is missing.
static void parameters(Word How) {
  if (How == 2 && access("input.solver", F_OK) != 0)
    std::ofstream("input.solver") << 1;
  const auto Mode = How == 2 ? std::ios::in | std::ios::out : std::ios::in;
  simulate([&](long Step, Word Result) {
    if (Word Start = 0;
        Step == 3 && std::fstream("input.solver", Mode) >> Start)
      CHECK(cudaMemcpy(Value, &Start, sizeof Start, cudaMemcpyDefault));
    std::printf("%llu\n", Result);
  });
}

static Word numberIn(const std::filesystem::path &Path) {
  Word Number = 0;
  std::ifstream(Path) >> Number;
  return Number;
}

static void makeOnce(const char *Path, const char *Command) {
  if (!std::filesystem::exists(Path) && std::system(Command) != 0)
    std::exit(3);
}

/// Has a bit for each way of asking whether a path exists.
static Word lookAround() {
  struct stat Status{};
  struct statx Details{};
  glob_t Matches{};
  char Resolved[PATH_MAX];
  const int Here = open(".", O_PATH);
  const bool Answers[] = {std::filesystem::exists("asked"),
                          access("accessed", R_OK) == 0,
                          lstat("examined", &Status) == 0,
                          statx(Here, "queried", 0, 0, &Details) == 0,
                          fstatat(Here, "inspected", &Status, 0) == 0,
                          faccessat(Here, "reached", R_OK, AT_EACCESS) == 0,
                          eaccess("permitted", R_OK) == 0,
                          realpath("resolved", Resolved) != nullptr,
                          glob("matched", 0, nullptr, &Matches) == 0,
                          close(open("touched", O_WRONLY)) == 0};
  close(Here);
  Word Bits = 0;
  for (const bool Each : Answers)
    Bits = Bits * 2 + Each;
  if (DIR *const Folder = opendir("entered"))
    Bits += 1024 + closedir(Folder);
  return Bits;
}

static Word outputOf(const char *Command) {
  Word Number = 0;
  FILE *const Child = popen(Command, "r");
  if (std::fscanf(Child, "%llu", &Number) != 1 || pclose(Child) != 0)
    std::exit(3);
  return Number;
}

/// Two threads each hear from a child. The machine decides which comes first.
static Word numbersFromThreads() {
  Word Sum = 0;
  const bool IsSwapped = inputFrom("SLURM_SWAPPED", 0) != 0;
  std::thread([&] { Sum += outputOf(IsSwapped ? "echo 1" : "echo 2"); }).join();
  return Sum + outputOf(IsSwapped ? "echo 2" : "echo 1");
}

/// The set-up takes numbers from many sources, and only the host uses them.
/// With 2 the loop reads on in standard input. With 3 nothing is listed. With
/// 4 a child makes an input, and with 5 to 8 one hands it over in a pipe.
static void sources(Word How) {
  Word Sum = inputFrom("SCALE", 0) + numberIn("input.solver");
  std::ofstream("input.solver", std::ios::app) << " and defaults";
  if (std::filesystem::exists("optional"))
    Sum += numberIn("optional");
  Sum += lookAround();
  if (How == 5)
    Sum += outputOf("cat packed");
  if (How == 8)
    for (const auto &Each : std::filesystem::directory_iterator("."))
      if (Each.path().extension() == ".part")
        Sum += outputOf(("cat " + Each.path().string()).c_str());
  if (How == 7)
    Sum += numbersFromThreads();
  if (How == 6 && mkfifo("feed", 0600) == 0 &&
      std::system("cat packed > feed &") == 0) {
    Sum += numberIn("feed");
    std::remove("feed");
  }
  if (How == 4) {
    makeOnce("made", "mkdir made");
    makeOnce("made/table", "echo 3 > made/table");
  }
  Sum += numberIn("made/table");
  if (Word Typed = 0; std::scanf("%llu", &Typed) == 1)
    Sum += Typed;
  std::filesystem::create_hard_link("other", "linked");
  Sum += numberIn("linked") +
         numberIn(std::filesystem::temp_directory_path() / "mesh");
  if (const char *const Nodes = std::getenv("PBS_NODEFILE"))
    numberIn(Nodes);
  std::ofstream("pid") << getpid();
  Sum += numberIn("pid") == 0 ? 1 : 0;
  std::set<std::filesystem::path> Cases;
  if (How == 3)
    Cases.insert("1.case");
  else
    for (const auto &Each : std::filesystem::directory_iterator("."))
      if (Each.path().extension() == ".case")
        Cases.insert(Each);
  Sum += numberIn("control");
  simulate([&](long Step, Word Result) {
    if (Step == 0)
      std::remove("pid");
    if (Step == 3)
      Result += inputFrom("LATE", 0) + numberIn(*Cases.begin());
    if (Word Next = 0; How == 2 && std::scanf("%llu", &Next) == 1)
      Result += Next;
    std::printf("%llu\n", Result + Sum + Cases.size() + numberIn("control"));
  });
}

/// A timer's handler looks at a file while the set-up allocates.
static void glances(Word) {
  std::signal(SIGALRM, [](int) {
    const int Error = errno;
    if (access("input.solver", R_OK) == 0)
      close(open("input.solver", O_RDONLY));
    errno = Error;
  });
  ualarm(500, 500);
  for (int Each = 0; Each != 3000000; ++Each) {
    void *volatile Block = std::malloc(5000);
    std::free(Block);
  }
  ualarm(0, 0);
  simulate([](long, Word Result) { std::printf("%llu\n", Result); });
}

/// Keeps a file open and locked, and says at each step if the lock is lost.
/// With 2 it can only write the file, with 3 only read it, and with 4 it maps
/// it.
static void locks(Word How) {
  const int File = open("input.solver", How == 2   ? O_WRONLY
                                        : How == 3 ? O_RDONLY
                                                   : O_RDWR);
  struct flock Whole{};
  Whole.l_type = How == 3 ? F_RDLCK : F_WRLCK;
  if ((How == 2 ? lockf(File, F_LOCK, 0) : fcntl(File, F_SETLK, &Whole)) != 0 ||
      (How == 4 &&
       mmap(nullptr, 1, PROT_WRITE, MAP_SHARED, File, 0) == MAP_FAILED))
    std::exit(3);
  const auto State = [&] {
    std::ifstream Details("/proc/self/fdinfo/" + std::to_string(File));
    for (std::string Each; Details >> Each;)
      if (Each == "lock:")
        return "locked";
    return "lost";
  };
  simulate([&](long Step, Word) {
    if (How < 3)
      dprintf(File, "%ld\n", Step);
    std::puts(State());
  });
  close(File);
  for (const auto &Each : std::filesystem::directory_iterator("/proc/self/fd"))
    if (std::error_code Gone;
        read_symlink(Each, Gone).filename() == "input.solver")
      std::puts("still open");
}

/// Replaces its input at each step, and reads on in the first one. With 2 it
/// writes to that, which has a second name. With 3 it writes by that name.
static void outlives(Word How) {
  const int First = open("input.solver", How == 2 ? O_RDWR : O_RDONLY);
  if (How >= 2)
    std::filesystem::create_hard_link("input.solver", "second");
  simulate([&](long Step, Word Result) {
    std::ofstream("next") << Result;
    std::rename("next", "input.solver");
    if (How == 3)
      std::fstream("second") << Step % 10;
    if (How == 2)
      dprintf(First, "%ld\n", Step);
    else if (char Byte = 0; pread(First, &Byte, 1, 0) == 1)
      std::printf("%d\n", Byte);
  });
}

/// The set-up makes a file, which one step reads and removes.
static void scratch(Word) {
  std::ofstream("scratch") << 7;
  simulate([](long Step, Word Result) {
    if (Word Added = 0; Step == 3 && std::ifstream("scratch") >> Added)
      std::printf("%llu %d\n", Result + Added, std::remove("scratch"));
  });
}

/// One step reads through the set-up's link to MESH. With 2, an earlier step
/// has changed the link. With 3, it lies in a folder that the set-up makes.
static void follows(Word How) {
  const char *const Mesh = secure_getenv("MESH");
  const std::string Up = How == 3 && mkdir("run", 0777) == 0 ? "../" : "";
  const char *const Link = How == 3 ? "run/mesh" : "mesh";
  std::filesystem::create_symlink(Up + (Mesh ? Mesh : "input.solver"), Link);
  simulate([&](long Step, Word Result) {
    if (How == 2 && Step == 2 && std::remove("mesh") == 0)
      std::filesystem::create_symlink("other", "mesh");
    if (Word Added = 0; Step == 3 && std::ifstream(Link) >> Added)
      std::printf("%llu\n", Result + Added);
  });
}

/// With 5 it draws a progress bar. With 2 the device prints too. With 3 each
/// line has the process's ID, and with 4 cout has a buffer of its own.
static void prints(Word How) {
  if (How == 4)
    std::ios::sync_with_stdio(false);
  std::cout << "begin\n";
  if (has("EXTRA"))
    std::cout << "extra\n" << std::flush;
  simulate([&](long Step, Word Result) {
    std::cout << "step " << Step << ": " << Result;
    if (How == 3 || How == 5)
      std::cout << " in " << getpid();
    std::cout << (How == 5 ? '\r' : '\n');
    if (How == 2) {
      announce<<<1, 1>>>(Value, Step);

      CHECK(cudaDeviceSynchronize());
      std::cout << "done\n";
    }
    if (Step % 7 == 0 && How != 5)
      std::cout << "and " << std::flush << "more\n";
  });
  std::cout << "end\n";
}

/// Makes a log of its own its standard output. With 1 that takes standard error
/// too, and with 2 the progress goes to a copy of the earlier standard output.
static void redirects(Word How) {
  FILE *const Progress = How == 1 ? stderr : fdopen(dup(STDOUT_FILENO), "w");
  if (!std::freopen("log", "w", stdout) ||
      (How == 1 && dup2(STDOUT_FILENO, STDERR_FILENO) < 0))
    std::exit(1);
  simulate([&](long Step, Word Result) {
    std::printf("%llx\n", Result);
    std::fflush(stdout);
    std::fprintf(Progress, "step %ld\n", Step);
    std::fflush(Progress);
  });
}

/// Turns to another file in each tenth step: with 1 for standard output, with 2
/// for a C++ stream, and with 3 for what it reads.
static void rotates(Word How) {
  std::ofstream Log("log");
  for (int Part = 0; How == 3 && Part < 100; Part += 10)
    std::ofstream(std::to_string(Part)) << std::string(10, char('0' + Part));
  FILE *const Input = std::fopen(How == 3 ? "0" : "/dev/zero", "r");
  simulate([&](long Step, Word) {
    const std::string Name = std::to_string(Step);
    if (Step % 10 == 0 && How == 2) {
      Log.close();
      Log.open(Name);
    } else if (Step % 10 == 0 &&
               !(How == 1 ? std::freopen(Name.c_str(), "w", stdout)
                          : std::freopen(Name.c_str(), "r", Input))) {
      std::exit(1);
    }
    Log << Step << '\n';
    std::printf("%ld %d\n", Step, How == 3 ? std::fgetc(Input) : 0);
  });
}

/// Opens its log for each line, and has a child move it into an archive after
/// every ten. A scratch file may then get the log's inode.
static void archives(Word) {
  simulate([](long Step, Word Result) {
    const std::string Name = "log" + std::to_string(Step / 10);
    std::ofstream(Name, std::ios::app) << Result << '\n';
    if (Step % 10 != 9)
      return;
    if (std::system(("cat " + Name + " >>archive; rm " + Name).c_str()) != 0)
      std::exit(1);
    const int Scratch = open(".", O_TMPFILE | O_RDWR, 0600);
    if (Scratch >= 0 && (write(Scratch, "x", 1) != 1 || close(Scratch) != 0))
      std::exit(1);
  });
}

/// Has a child turn its log into a segment after every ten lines. With 1 the
/// child moves the log, and with 2 it copies and empties it.
static void segments(Word How) {
  simulate([&](long Step, Word Result) {
    std::ofstream("log", std::ios::app) << Result << '\n';
    const std::string Names = " log " + std::to_string(Step);
    if (Step % 10 == 9 &&
        std::system(
            (How == 1 ? "mv" + Names : "cp" + Names + "; : >log").c_str()) != 0)
      std::exit(1);
  });
}

/// Has a child run the command PREPARE, which makes a form. The set-up and,
/// with 1, the loop append to that; with 2 the loop overwrites its first byte,
/// and with 4 the set-up empties it.
static void fillsIn(Word How) {
  const char *const Command = std::getenv("PREPARE");
  if (!Command || std::system(Command) != 0)
    std::exit(1);
  std::ofstream("form", std::ios::app) << "begun\n";
  if (How == 4 && truncate("form", 0) != 0)
    std::exit(1);
  simulate([&](long Step, Word Result) {
    if (How == 1)
      std::ofstream("form", std::ios::app) << Result << '\n';
    else if (How == 2 && Step == 3)
      std::fstream("form", std::ios::in | std::ios::out) << '*';
  });
}

/// Goes down into a new directory in each tenth step.
static void descends(Word) {
  simulate([](long Step, Word Result) {
    if (Step % 10 == 0 && (mkdir("next", 0777) != 0 || chdir("next") != 0))
      std::exit(1);
    std::ofstream("log", std::ios::app) << Result << '\n';
  });
}

/// Fills two parts of one file, each through a descriptor of its own.
static void halves(Word) {
  const int Front = open("parts", O_WRONLY | O_CREAT, 0666);
  const int Back = open("parts", O_WRONLY);
  lseek(Back, 4096, SEEK_SET);
  simulate([&](long Step, Word Result) {
    dprintf(Front, "%ld\n", Step);
    dprintf(Back, "%llx\n", Result);
  });
}

/// In one step, with 1 has two descriptors swap their files, and with 2 closes
/// the standard streams. It records whether a write to those succeeds.
static void rewires(Word How) {
  const int Steps = creat("first", 0666), Results = creat("second", 0666);
  simulate([&](long Step, Word Result) {
    if (Step == 10 && How == 1) {
      const int Spare = dup(Steps);
      dup2(Results, Steps);
      dup2(Spare, Results);
      close(Spare);
    } else if (Step == 10) {
      for (const int Stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
        close(Stream);
    }
    dprintf(Results, "%llx\n", Result);
    for (const int Stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
      if (Stream == STDOUT_FILENO || (Step >= 10 && How == 2))
        dprintf(Steps, "%d\n", dprintf(Stream, "step %ld\n", Step));
  });
}

/// Reads in each step from a file that its set-up has made, through a C stream
/// in one of three modes, or with 4 and 5 through a C++ stream.
static void streams(Word How) {
  std::ofstream Made("forcing");
  for (int Number = 0; Number < 100; ++Number)
    Made << Number << std::string(300, ' ');
  Made.close();
  FILE *const Input = std::fopen("forcing", How == 2   ? "r+"
                                            : How == 3 ? "a+"
                                                       : "r");
  std::fstream Stream;
  if (How > 3)
    Stream.open("forcing",
                How == 4 ? std::ios::in : std::ios::in | std::ios::out);
  simulate([&](long, Word) {
    int Next = 0;
    if (How > 3 ? !(Stream >> Next) : std::fscanf(Input, "%d", &Next) != 1)
      std::exit(1);
    std::printf("%d\n", Next);
  });
}

/// Reads a header, and then in each step overwrites the record that it has
/// read.
static void revises(Word) {
  std::ofstream("cells") << std::string(801, '1');
  FILE *const Cells = std::fopen("cells", "r+");
  std::fgetc(Cells);
  simulate([&](long Step, Word) {
    long Cell = 0;
    std::fseek(Cells, 1 + Step % 7 * sizeof Cell, SEEK_SET);
    if (std::fread(&Cell, sizeof Cell, 1, Cells) != 1)
      std::exit(1);
    Cell += Step;
    std::fseek(Cells, -long{sizeof Cell}, SEEK_CUR);
    std::fwrite(&Cell, sizeof Cell, 1, Cells);
  });
}

/// Prints without a pause, also while a stop is under way.
static void chatters(Word Lines) {
  simulate([&](long Step, Word) {
    for (Word Line = 0; Line < Lines; ++Line)
      std::cout << Step << '.' << Line << '\n' << std::flush;
  });
}

/// Runs this program with other arguments in its middle. The child writes the
/// log.
static void parent(Word) {
  const std::string Self = std::filesystem::read_symlink("/proc/self/exe");
  simulate([&](long Step, Word) {
    if (Step == 50 &&
        std::system(
            ("env -u STOP_AT LOG=child '" + Self + "' appends").c_str()) != 0)
      std::exit(1);
  });
  std::puts("the child has ended well");
}

/// Ends early, and with status 0, on the signal STOP_SIGNAL.
static void endsOnSignal(Word How) {
  static const int Signal =
      static_cast<int>(numberFrom("STOP_SIGNAL", SIGTERM));
  sigset_t Set;
  sigemptyset(&Set);
  sigaddset(&Set, Signal);
  if (How == 1)
    std::signal(Signal, [](int) { IsToEnd = 1; });
  else if (How == 2)
    std::signal(Signal, [](int) { _exit(0); });
  else
    sigprocmask(SIG_BLOCK, &Set, nullptr);
  if (How == 4 || How == 5)
    std::thread([=] {
      signalfd_siginfo Info{};
      IsToEnd = How == 4 ? sigwaitinfo(&Set, nullptr)
                         : static_cast<int>(
                               read(signalfd(-1, &Set, 0), &Info, sizeof Info));
    }).detach();
  FILE *const Log = std::fopen("log", "a");
  simulate([&](long Step, Word Result) {
    std::fprintf(Log, "%ld %llx\n", Step, Result);
    std::fflush(Log);
    if (Step == numberFrom("SLOW_FROM", -1))
      setenv("STEP_TIME", "20", 1);
  });
  std::fputs(IsToEnd ? "ended early\n" : "finished\n", Log);
}

/// Makes one launch that cannot be interrupted, and then computes on the host.
static void setsUp(Word Milliseconds) {
  Value = deviceZeros(1);
  countCalls<<<1, 1>>>(Value);
  CHECK(cudaDeviceSynchronize());
  nap(static_cast<long>(Milliseconds));
  stopPoint(0);
  printChecksum(Value, 1);
}

int main(int Count, char **Words) {
  return runScenario({{"records", records},
                      {"appends", appends},
                      {"updates", updates},
                      {"counts", counts},
                      {"closes-all", closesAll},
                      {"temporary", temporary},
                      {"fortran-unit", fortranUnit},
                      {"writer-thread", writerThread},
                      {"seeded", seeded},
                      {"special", special},
                      {"prints", prints},
                      {"redirects", redirects},
                      {"rotates", rotates},
                      {"archives", archives},
                      {"segments", segments},
                      {"fills-in", fillsIn},
                      {"descends", descends},
                      {"halves", halves},
                      {"rewires", rewires},
                      {"streams", streams},
                      {"revises", revises},
                      {"chatters", chatters},
                      {"parameters", parameters},
                      {"sources", sources},
                      {"glances", glances},
                      {"locks", locks},
                      {"outlives", outlives},
                      {"scratch", scratch},
                      {"follows", follows},
                      {"parent", parent},
                      {"ends-on-signal", endsOnSignal},
                      {"sets-up", setsUp}},
                     Count, Words);
}
