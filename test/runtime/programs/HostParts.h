// Things that host programs do, each of which an image must carry. A part sets
// itself up, and returns what it does in each step. That is called once more
// with Last, to end. It gives the same numbers in every run, and ends the
// process if the system has behaved otherwise than for an undisturbed one.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstring>
#include <dlfcn.h>
#include <fcntl.h>
#include <fstream>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <poll.h>
#include <random>
#include <semaphore.h>
#include <shared_mutex>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#define EXPECT(Condition)                                                      \
  ((Condition) ? void()                                                        \
               : (std::fprintf(stderr, "line %d: not so: %s (errno %d)\n",     \
                               __LINE__, #Condition, errno),                   \
                  _exit(3)))

namespace parts {

using namespace std::chrono_literals;
using Word = unsigned long long;
using Step = std::function<Word(Word Number)>;
using Steady = std::chrono::steady_clock;
constexpr Word Last = ~Word{0};

/// What a part keeps. It lasts as long as the process.
template <typename T, typename... Values> T &kept(Values... Each) {
  return *new T(Each...);
}

/// Workers that meet at each step, under each kind of lock.
inline Step locks(Word Seed) {
  struct Shared {
    std::mutex Plain;
    std::condition_variable Changed;
    std::recursive_mutex Recursive, HeldByMain;
    std::shared_mutex Readers, WrittenByMain;
    pthread_spinlock_t Spin;
    Word Wanted = 0, Done = 0, Sums[3] = {};
    std::vector<std::thread> Workers;
  } &S = kept<Shared>();
  pthread_spin_init(&S.Spin, 0);
  S.HeldByMain.lock();
  S.WrittenByMain.lock();
  for (Word Count = 2 + Seed % 5; Count != 0; --Count)
    S.Workers.emplace_back([&S, Count] {
      static thread_local Word Own;
      for (Word Round = 1;; ++Round) {
        std::unique_lock<std::mutex> Held(S.Plain);
        S.Changed.wait(Held, [&] { return S.Wanted >= Round; });
        if (S.Wanted == Last)
          return;
        Held.unlock();
        EXPECT(!S.HeldByMain.try_lock());
        for (int Turn = 0; Turn < 300; ++Turn) {
          Own = Own * 3 + Count + std::string(Turn, 'x').size();
          const std::scoped_lock Twice(S.Recursive);
          const std::lock_guard<std::recursive_mutex> Again(S.Recursive);
          S.Sums[0] += Own;
        }
        S.Readers.lock(), S.Sums[1] += Own, S.Readers.unlock();
        pthread_spin_lock(&S.Spin), S.Sums[2] ^= Own,
            pthread_spin_unlock(&S.Spin);
        Held.lock();
        ++S.Done;
        S.Changed.notify_all();
      }
    });
  return [&S](Word Number) {
    std::unique_lock<std::mutex> Held(S.Plain);
    S.Changed.wait(Held, [&] { return S.Done == S.Wanted * S.Workers.size(); });
    const Word Sum = S.Sums[0] + S.Sums[1] + S.Sums[2];
    S.Wanted = Number == Last ? Last : S.Wanted + 1;
    S.Changed.notify_all();
    Held.unlock();
    EXPECT(S.HeldByMain.try_lock());
    S.HeldByMain.unlock();
    if (Number == Last) {
      S.WrittenByMain.unlock();
      EXPECT(S.WrittenByMain.try_lock_shared());
      for (std::thread &Each : S.Workers)
        Each.join();
    }
    return Sum;
  };
}

/// Threads that come and go, and calls that aim at one.
inline Step threads(Word) {
  static std::recursive_mutex HeldByMain;
  static pthread_t Sleeper;
  HeldByMain.lock();
  pthread_create(
      &Sleeper, nullptr,
      [](void *) -> void * {
        for (;;)
          pause();
      },
      nullptr);
  return [](Word Number) {
    cpu_set_t Cores;
    pthread_attr_t Attributes;
    clockid_t Used = 0;
    timespec Time{};
    EXPECT(pthread_getaffinity_np(Sleeper, sizeof Cores, &Cores) == 0);
    EXPECT(pthread_setaffinity_np(Sleeper, sizeof Cores, &Cores) == 0);
    EXPECT(pthread_setname_np(Sleeper, "sleeper") == 0);
    EXPECT(pthread_getcpuclockid(Sleeper, &Used) == 0 &&
           clock_gettime(Used, &Time) == 0);
    EXPECT(pthread_getattr_np(pthread_self(), &Attributes) == 0);
    pthread_attr_destroy(&Attributes);
    if (Number == Last)
      EXPECT(pthread_cancel(Sleeper) == 0 &&
             pthread_join(Sleeper, nullptr) == 0);
    return std::async(std::launch::async,
                      [=] { return Number + HeldByMain.try_lock(); })
        .get();
  };
}

inline Word descend(Word Depth) {
  volatile Word Frame[512];
  Frame[0] = Depth;
  return Depth == 0 ? 1 : descend(Depth - 1) * 3 + Frame[0];
}

/// Mappings of each kind, the break, and a stack that grows.
inline Step memory(Word Seed) {
  struct Mapping {
    Word *Start;
    size_t Size;
  };
  auto &All = kept<std::vector<Mapping>>();
  auto &Random = kept<std::mt19937_64>(Seed);
  return [&](Word Number) {
    const size_t Size = (1 + Random() % 600) * 4096;
    auto *const Start = static_cast<Word *>(mmap(
        nullptr, Size, PROT_READ | PROT_WRITE,
        MAP_ANONYMOUS | (Random() % 4 == 0 ? MAP_SHARED : MAP_PRIVATE), -1, 0));
    for (size_t Index = 0; Index < Size / sizeof(Word);
         Index += 1 + Random() % 3000)
      Start[Index] = Random();
    madvise(
        Start, Size,
        std::array{MADV_NORMAL, MADV_DONTFORK, MADV_DONTDUMP}[Random() % 3]);
    EXPECT(mprotect(Start, Size, Random() % 3 == 0 ? PROT_NONE : PROT_READ) ==
           0);
    All.push_back({Start, Size});

    Word Sum = descend(std::min<Word>(Number, 150) * 4);
    while (All.size() > (Number == Last ? 0 : 12)) {
      std::swap(All[Random() % All.size()], All.back());
      const Mapping Old = All.back();
      All.pop_back();
      EXPECT(mprotect(Old.Start, Old.Size, PROT_READ) == 0);
      for (size_t Index = 0; Index < Old.Size / sizeof(Word); ++Index)
        Sum = Sum * 7 + Old.Start[Index];
      munmap(Old.Start, Old.Size);
    }
    // The first of these moves the break, and the second needs mremap().
    static Word *Grown = nullptr;
    EXPECT(std::malloc(60000) != nullptr);
    if (Number != Last) {
      Grown = static_cast<Word *>(std::realloc(Grown, (Number + 1) * 40000));
      Grown[Number * 5000] = Number == 0 ? 1 : Grown[Number / 2 * 5000] + Sum;
      Sum += Grown[Number * 5000];
    }
    return Sum;
  };
}

inline Step libraries(Word) {
  return [](Word Number) {
    static void *Library = nullptr;
    if (Number % 7 == 0 && Library)
      dlclose(std::exchange(Library, nullptr));
    Library = Library ? Library : dlopen("libresolv.so.2", RTLD_LAZY);
    EXPECT(Library && dlsym(Library, "ns_get16"));
    try {
      throw std::runtime_error(std::to_string(Number));
    } catch (const std::exception &Error) {
      return Word{std::strlen(Error.what())};
    }
  };
}

/// Handlers, a timer, another stack, and a signal that stays pending.
inline Step signals(Word) {
  static std::atomic<Word> Taken, Ticks;
  static std::array<char, 1 << 16> Stack;
  const stack_t Other{Stack.data(), 0, Stack.size()};
  sigaltstack(&Other, nullptr);
  struct sigaction Action{};
  Action.sa_flags = SA_RESTART | SA_ONSTACK;
  Action.sa_handler = [](int) { ++Taken; };
  sigaction(SIGRTMIN, &Action, nullptr);
  Action.sa_handler = [](int) { ++Ticks; };
  sigaction(SIGALRM, &Action, nullptr);
  static std::thread &Target = kept<std::thread>([] {
    sigset_t Own;
    sigfillset(&Own);
    sigdelset(&Own, SIGRTMIN), sigdelset(&Own, SIGALRM);
    for (;;)
      sigsuspend(&Own);
  });
  const itimerval Often{{0, 3000}, {0, 3000}};
  setitimer(ITIMER_REAL, &Often, nullptr);
  kill(getpid(), SIGRTMIN + 1);
  static const pid_t Process = getpid();
  return [](Word Number) {
    const Word Before = Taken, TicksBefore = Ticks;
    EXPECT(getpid() == Process && kill(getpid(), SIGRTMIN) == 0);
    EXPECT(pthread_kill(Target.native_handle(), SIGRTMIN) == 0);
    while (Taken != Before + 2 || (Number == Last && Ticks == TicksBefore))
      std::this_thread::yield();
    stack_t Now{};
    sigset_t Pending;
    EXPECT(sigaltstack(nullptr, &Now) == 0 && Now.ss_sp == Stack.data());
    EXPECT(sigpending(&Pending) == 0 && sigismember(&Pending, SIGRTMIN + 1));
    return Taken.load();
  };
}

/// All threads but one of signals() must block these, the driver's too.
inline void blockSignals() {
  sigset_t Blocked;
  sigemptyset(&Blocked);
  for (const int Signal : {SIGALRM, SIGRTMIN, SIGRTMIN + 1})
    sigaddset(&Blocked, Signal);
  pthread_sigmask(SIG_BLOCK, &Blocked, nullptr);
}

inline timespec inFortyMilliseconds(clockid_t Which) {
  timespec Time{};
  clock_gettime(Which, &Time);
  Time.tv_nsec += 41000000;
  return {Time.tv_sec + Time.tv_nsec / 1000000000, Time.tv_nsec % 1000000000};
}

/// Each kind of wait must last its time, no less and not for ever.
inline Step waits(Word) {
  static std::atomic<bool> IsOver;
  static std::vector<std::thread> Waiters;
  for (bool (*const Wait)() : std::initializer_list<bool (*)()>{
           [] { return poll(nullptr, 0, 40) == 0; },
           [] { return usleep(40000) == 0; },
           [] {
             timeval Time{0, 40000};
             return select(0, nullptr, nullptr, nullptr, &Time) == 0;
           },
           [] {
             static const int Set = epoll_create1(0);
             epoll_event Event;
             return epoll_wait(Set, &Event, 1, 40) == 0;
           },
           [] {
             const timespec End = inFortyMilliseconds(CLOCK_MONOTONIC);
             return clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &End,
                                    nullptr) == 0;
           },
           [] {
             sem_t Never;
             sem_init(&Never, 0, 0);
             const timespec End = inFortyMilliseconds(CLOCK_REALTIME);
             return sem_timedwait(&Never, &End) != 0 && errno == ETIMEDOUT;
           },
           [] {
             std::mutex Lock;
             std::unique_lock<std::mutex> Held(Lock);
             return !std::condition_variable().wait_for(Held, 40ms,
                                                        [] { return false; });
           },
           [] {
             for (Steady::time_point Before = Steady::now(),
                                     End = Before + 40ms;
                  Before < End; std::this_thread::yield())
               if (const auto Now = Steady::now();
                   std::exchange(Before, Now) > Now)
                 return false;
             return true;
           }})
    Waiters.emplace_back([Wait] {
      while (!IsOver) {
        const Steady::time_point Began = Steady::now();
        EXPECT(Wait());
        EXPECT(Steady::now() - Began >= 39ms && Steady::now() - Began < 30s);
      }
    });
  return [](Word Number) {
    IsOver = Number == Last;
    for (std::thread &Each : Waiters)
      if (IsOver)
        Each.join();
    return Word{0};
  };
}

/// Descriptors that hold state of their own.
inline Step descriptors(Word) {
  static int Pipe[2];
  EXPECT(pipe(Pipe) == 0 && write(Pipe[1], "some bytes that wait", 20) == 20);
  static const int Counter = eventfd(5, EFD_NONBLOCK), Set = epoll_create1(0);
  static const int Timer = timerfd_create(CLOCK_MONOTONIC, 0);
  static FILE *const Nameless = tmpfile();
  const itimerspec Often{{0, 1000000}, {0, 1000000}};
  timerfd_settime(Timer, 0, &Often, nullptr);
  epoll_event Interest{EPOLLIN, {.u64 = 77}};
  epoll_ctl(Set, EPOLL_CTL_ADD, Pipe[0], &Interest);
  return [](Word Number) {
    Word Oldest = 0, Expiries = 0, Early = 0;
    epoll_event Ready{};
    eventfd_t Count = 0;
    EXPECT(write(Pipe[1], &Number, 8) == 8 && read(Pipe[0], &Oldest, 8) == 8);
    EXPECT(epoll_wait(Set, &Ready, 1, 0) == 1 && Ready.data.u64 == 77);
    EXPECT(eventfd_read(Counter, &Count) == 0 &&
           eventfd_write(Counter, Count + 3) == 0);
    EXPECT(read(Timer, &Expiries, 8) == 8);
    EXPECT(write(fileno(Nameless), &Oldest, 8) == 8 &&
           pread(fileno(Nameless), &Early, 8, 0) == 8);
    return Oldest + Count + Early + lseek(fileno(Nameless), 0, SEEK_CUR);
  };
}

/// Files that stay open, in a directory that the program has entered.
inline Step files(Word) {
  static std::ifstream Input("input.txt");
  EXPECT(Input && mkdir("results", 0777) == 0 && chdir("results") == 0);
  static std::ofstream Buffered("buffered.txt");
  static const int Log = open("log.txt", O_WRONLY | O_CREAT | O_APPEND, 0666);
  static const int Table = open("table.bin", O_RDWR | O_CREAT, 0666),
                   Twin = dup(Table);
  static const int Shown = open("mapped.bin", O_RDWR | O_CREAT, 0666);
  EXPECT(flock(Table, LOCK_EX) == 0 && ftruncate(Shown, 4096) == 0);
  static auto *const Mapped = static_cast<Word *>(
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, Shown, 0));
  return [](Word Number) {
    Word Given = 0, Before = 0;
    Input >> Given;
    Buffered << "step " << Number << " has " << Given << '\n';
    EXPECT(dprintf(Log, "%llu\n", Number) > 0);
    EXPECT(write(Number % 2 == 0 ? Table : Twin, &Given, 8) == 8);
    Mapped[Number % 7] += Given;
    std::ifstream("restart.txt") >> Before;
    std::ofstream("restart.new") << Before * 3 + Given;
    EXPECT(rename("restart.new", "restart.txt") == 0);
    const int Again = open("table.bin", O_RDONLY);
    EXPECT(flock(Again, LOCK_SH | LOCK_NB) != 0 && close(Again) == 0);
    return Before + Mapped[0];
  };
}

/// No other child may show, although the runtime has one while it writes.
inline Step children(Word) {
  return [](Word Number) {
    EXPECT(wait(nullptr) < 0 && errno == ECHILD);
    if (Number != Last)
      return Word{0};
    const pid_t Parent = getpid(), Child = fork();
    if (Child == 0)
      _exit(getppid() == Parent && getpid() != Parent ? 7 : 1);
    int Status = 0;
    EXPECT(wait(&Status) == Child);
    return Word(WEXITSTATUS(Status));
  };
}

/// What the program has told the system about itself.
inline Step itself(Word) {
  static rlimit Files;
  static cpu_set_t Given, One;
  getrlimit(RLIMIT_NOFILE, &Files);
  --Files.rlim_cur;
  EXPECT(setrlimit(RLIMIT_NOFILE, &Files) == 0);
  sched_getaffinity(0, sizeof Given, &Given);
  for (int Core = CPU_SETSIZE - 1; CPU_COUNT(&One) == 0; --Core)
    if (CPU_ISSET(Core, &Given))
      CPU_SET(Core, &One);
  static const pthread_t Bound = kept<std::thread>([] {
                                   for (;;)
                                     pause();
                                 }).native_handle();
  EXPECT(pthread_setaffinity_np(Bound, sizeof One, &One) == 0);
  return [](Word) {
    rlimit Now{};
    cpu_set_t Cores;
    EXPECT(getrlimit(RLIMIT_NOFILE, &Now) == 0 &&
           Now.rlim_cur == Files.rlim_cur);
    EXPECT(pthread_getaffinity_np(Bound, sizeof Cores, &Cores) == 0 &&
           CPU_EQUAL(&Cores, &One));
    EXPECT(std::ifstream("/proc/" + std::to_string(getpid()) + "/statm"));
    return Word{0};
  };
}

inline Step openMp(Word) {
  return [](Word Number) {
    Word Sum = 0;
#pragma omp parallel for num_threads(3) reduction(+ : Sum)
    for (int Index = 0; Index < 10000; ++Index)
      Sum += Index * Number;
    return Sum;
  };
}

inline const std::map<std::string, Step (*)(Word Seed)> All{
    {"locks", locks},
    {"threads", threads},
    {"memory", memory},
    {"libraries", libraries},
    {"signals", signals},
    {"waits", waits},
    {"descriptors", descriptors},
    {"files", files},
    {"children", children},
    {"itself", itself},
    {"openmp", openMp}};

} // namespace parts
