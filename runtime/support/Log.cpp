#include "support/Log.h"

#include "support/Report.h"

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <poll.h>
#include <pthread.h>
#include <set>
#include <sys/syscall.h>
#include <unistd.h>
#include <utility>

namespace cuint {
namespace {

std::atomic<LogLevel> CurrentLevel{LogLevel::Info};
std::atomic<int> CurrentRank{-1};
std::atomic<int> LogDescriptor{STDERR_FILENO};
std::atomic<int> EndStatus{-1};
void (*LastAction)() = nullptr;

[[noreturn]] void endNow() {
  const OutsideProgram Scope;
  static std::recursive_mutex OneThread;
  OneThread.lock();
  if (const auto Action = std::exchange(LastAction, nullptr))
    Action();
  _exit(EndStatus);
}

// One write and no stdio, so that lines stay whole and no lock is shared with
// the program. A reader that is gone or stuck must not cost a checkpoint: a
// scheduler signals "sim 2>&1 | tee log" as a whole. The write passes the hooks
// by, which would take it for the program's output after "2>&1".
void print(const std::string &Text) {
  const int SavedErrno = errno;
  const OutsideProgram Scope;
  const int Rank = CurrentRank;
  const std::string Line =
      "cuint: " + (Rank < 0 ? "" : "rank " + std::to_string(Rank) + ": ") +
      Text + "\n";
  sigset_t BrokenPipe;
  sigset_t Before;
  sigemptyset(&BrokenPipe);
  sigaddset(&BrokenPipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &BrokenPipe, &Before);
  pollfd Errors{LogDescriptor, POLLOUT, 0};
  const timespec NoWait{};
  if (Errors.fd >= 0 && poll(&Errors, 1, 1000) != 0 &&
      syscall(SYS_write, Errors.fd, Line.data(), Line.size()) < 0 &&
      errno == EPIPE)
    sigtimedwait(&BrokenPipe, nullptr, &NoWait);
  pthread_sigmask(SIG_SETMASK, &Before, nullptr);
  errno = SavedErrno;
}

std::string withUnit(double Value, const char *Unit) {
  std::array<char, 64> Text{};
  std::snprintf(Text.data(), Text.size(), "%.2f %s", Value, Unit);
  return Text.data();
}

} // namespace

void setLogLevel(LogLevel Level) { CurrentLevel = Level; }

void setLogRank(int Rank) { CurrentRank = Rank; }

void setLogDescriptor(int Number) { LogDescriptor = Number; }

bool debugging() { return CurrentLevel == LogLevel::Debug; }

void debug(const std::string &Text) {
  if (debugging())
    print(Text);
}

void info(const std::string &Text) {
  if (CurrentLevel != LogLevel::Quiet)
    print(Text);
}

void warn(const std::string &Text) {
  // Never destroyed: the program's exit handlers may still call CUDA.
  static auto *const Said = new std::set<std::string>;
  static std::mutex Lock;
  // No image may hold this thread while it has the lock.
  const OutsideProgram Scope;
  if (const std::lock_guard Guard(Lock); !Said->insert(Text).second)
    return;
  report("warning " + Text);
  info("warning: " + Text);
}

void flushProgramOutput() {
  pollfd Output{STDOUT_FILENO, POLLOUT, 0};
  if (poll(&Output, 1, 0) != 1 || Output.revents != POLLOUT ||
      ftrylockfile(stdout) != 0)
    return;
  std::fflush(stdout);
  funlockfile(stdout);
}

void beforeProcessEnds(void (*Action)()) { LastAction = Action; }

bool isProcessEnding() { return EndStatus >= 0; }

void endProcess(int Status) {
  int None = -1;
  EndStatus.compare_exchange_strong(None, Status);
  // The reader may take the start of a large buffer, and never the rest.
  pthread_t Unused;
  const auto EndSoon = [](void *) -> void * {
    poll(nullptr, 0, 2000);
    endNow();
  };
  if (pthread_create(&Unused, nullptr, EndSoon, nullptr) == 0)
    flushProgramOutput();
  endNow();
}

void logError(const std::string &Text) {
  report("error " + Text);
  print("error: " + Text);
}

void fatal(ExitStatus Status, const std::string &Text) {
  logError(Text);
  endProcess(static_cast<int>(Status));
}

std::string inQuotes(const std::string &Text) { return "'" + Text + "'"; }

std::string describeBytes(uint64_t Bytes) {
  if (Bytes < 1 << 20)
    return std::to_string(Bytes) + " bytes";
  const double MiB = static_cast<double>(Bytes) / (1 << 20);
  return MiB < 1024 ? withUnit(MiB, "MiB") : withUnit(MiB / 1024, "GiB");
}

std::string describeTime(Duration Time) {
  const double Seconds = std::chrono::duration<double>(Time).count();
  return Seconds < 1 ? withUnit(Seconds * 1000, "ms") : withUnit(Seconds, "s");
}

std::string describeLaunches(uint64_t Count) {
  return std::to_string(Count) + (Count == 1 ? " launch" : " launches");
}

} // namespace cuint
