#include "host/Threads.h"

#include "support/Algorithms.h"
#include "support/Clock.h"

#include <array>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>
#include <vector>

namespace cuint {
namespace {

std::vector<std::filesystem::path> *MpiThreads = nullptr;

/// Lists the threads other than CUDA's, MPI's and the runtime's, if the system
/// tells.
std::optional<std::vector<std::filesystem::path>> programThreads() {
  std::vector<std::filesystem::path> Found;
  std::error_code Error;
  for (std::filesystem::directory_iterator Task("/proc/self/task", Error), End;
       !Error && Task != End; Task.increment(Error)) {
    std::string Name;
    std::getline(std::ifstream(Task->path() / "comm"), Name);
    if (!Name.empty() &&
        !startsWithAny(Name, {"cuda0", "cuda-Evt", "cuint-"}) &&
        (!MpiThreads || !isAmong(Task->path(), *MpiThreads)))
      Found.push_back(Task->path());
  }
  return Error ? std::nullopt : std::optional(Found);
}

/// Returns a digest that changes when another thread runs; none while one does.
std::optional<Digest> activityOfOthers(unsigned long Own) {
  const auto Threads = programThreads();
  if (!Threads)
    return std::nullopt;
  Digest Activity;
  for (const std::filesystem::path &Task : *Threads) {
    const auto Id = std::strtoul(Task.filename().c_str(), nullptr, 10);
    if (Id == Own)
      continue;
    // This is how Linux names another thread's CPU clock.
    timespec Used{};
    readSystemClock(static_cast<clockid_t>(~Id << 3 | 6), &Used);
    Activity = chain(Activity, {Id, static_cast<uint64_t>(nanosOf(Used))});
    std::ifstream Status(Task / "status");
    for (std::string Line; std::getline(Status, Line);) {
      if (startsWithAny(Line, {"State:\tR"}))
        return std::nullopt;
      if (Line.find("ctxt_switches") != std::string::npos)
        Activity = chain(Activity, digestOf(Line));
    }
  }
  return Activity;
}

} // namespace

void attributeThreadsToMpi(const std::function<void()> &Start) {
  const auto Before = programThreads();
  Start();
  const auto After = programThreads();
  if (!Before || !After)
    return;
  MpiThreads = new std::vector<std::filesystem::path>;
  for (const std::filesystem::path &Task : *After)
    if (!isAmong(Task, *Before))
      MpiThreads->push_back(Task);
}

bool programHasSecondThread() {
  const auto Threads = programThreads();
  return !Threads || Threads->size() > 1;
}

std::vector<AwakeThread> awakeThreads() {
  // The directory has a link for each thread.
  static std::atomic<nlink_t> LinksWhenAlone{0};
  struct stat Tasks{};
  if (stat("/proc/self/task", &Tasks) != 0 ||
      (Tasks.st_nlink > 2 && Tasks.st_nlink == LinksWhenAlone))
    return {};
  const auto Threads =
      programThreads().value_or(std::vector<std::filesystem::path>());
  LinksWhenAlone = Threads.size() == 1 ? Tasks.st_nlink : 0;
  std::vector<AwakeThread> Awake;
  for (const std::filesystem::path &Task : Threads) {
    const auto Id = std::strtoul(Task.filename().c_str(), nullptr, 10);
    std::string Status;
    long Call = -1;
    std::getline(std::ifstream(Task / "stat"), Status);
    std::ifstream Current(Task / "syscall");
    const bool HasWoken = Current.peek() == 'r';
    Current >> Call;
    const char State =
        Status.empty()
            ? 'X'
            : Status[std::min(Status.rfind(')') + 2, Status.size() - 1)];
    const bool IsAsleep = Call == SYS_nanosleep || Call == SYS_clock_nanosleep;
    if (Id != static_cast<unsigned long>(syscall(SYS_gettid)) &&
        (HasWoken || IsAsleep || State == 'R' || State == 'D' ||
         isAmong(Call, std::array<long, 3>{SYS_write, SYS_writev, SYS_wait4})))
      Awake.push_back({Id, IsAsleep});
  }
  return Awake;
}

ThreadWatch::ThreadWatch() : Own(syscall(SYS_gettid)) {
  const Clock::time_point Deadline =
      Clock::now() + std::chrono::milliseconds(50);
  while (!(AtRest = activityOfOthers(Own)) && Clock::now() < Deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

bool ThreadWatch::anyHasRun() const {
  return !AtRest || AtRest != activityOfOthers(Own);
}

} // namespace cuint
