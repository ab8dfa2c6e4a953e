#include "Process.h"

#include "Text.h"
#include "support/Clock.h"

#include <array>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace cuint::tool {
namespace {

sigset_t Awaited;

struct Relative {
  pid_t Id;
  pid_t Group;
};

std::vector<Relative> findDescendants() {
  std::multimap<pid_t, Relative> ByParent;
  std::error_code Error;
  for (std::filesystem::directory_iterator Entry("/proc", Error), End;
       Entry != End; Entry.increment(Error)) {
    std::string Line;
    std::getline(std::ifstream(Entry->path() / "stat"), Line, '\0');
    // "pid (name) state parent group", where the name may hold anything.
    std::istringstream Fields(Line.substr(Line.rfind(')') + 1));
    Relative Each{};
    pid_t Parent = 0;
    char State = 0;
    if (std::istringstream(Entry->path().filename()) >> Each.Id &&
        Fields >> State >> Parent >> Each.Group)
      ByParent.emplace(Parent, Each);
  }
  std::vector<Relative> Found;
  const auto AddChildren = [&](pid_t Parent) {
    while (const auto Child = ByParent.extract(Parent))
      Found.push_back(Child.mapped());
  };
  AddChildren(getpid());
  for (size_t Next = 0; Next < Found.size();)
    AddChildren(Found[Next++].Id);
  return Found;
}

std::vector<char *> pointersTo(Strings &Words) {
  std::vector<char *> Pointers;
  for (std::string &Word : Words)
    Pointers.push_back(Word.data());
  Pointers.push_back(nullptr);
  return Pointers;
}

bool redirect(int Stream, const std::string &Path, int Flags) {
  const int File = open(Path.c_str(), Flags, 0600);
  return File == Stream ||
         (File >= 0 && dup2(File, Stream) == Stream && close(File) == 0);
}

/// Executes What, or returns with the reason in errno.
void become(Invocation &What) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t None;
  sigemptyset(&None);
  sigprocmask(SIG_SETMASK, &None, nullptr);
  constexpr int Writing = O_WRONLY | O_CREAT | O_APPEND;
  if ((What.SharesInput || redirect(STDIN_FILENO, "/dev/null", O_RDONLY)) &&
      redirect(STDOUT_FILENO, What.OutputPath, Writing) &&
      redirect(STDERR_FILENO, What.ErrorPath, Writing))
    execvpe(What.Command.front().c_str(), pointersTo(What.Command).data(),
            pointersTo(What.Environment).data());
}

} // namespace

void beginSupervising() {
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
    throw systemProblem("adopt the job's processes");
  std::signal(SIGCHLD, SIG_DFL);
  sigemptyset(&Awaited);
  for (const int Signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM})
    if (struct sigaction Now{};
        sigaction(Signal, nullptr, &Now) == 0 && Now.sa_handler != SIG_IGN)
      sigaddset(&Awaited, Signal);
  sigprocmask(SIG_BLOCK, &Awaited, nullptr);
}

void sleepUnlessCancelled(double Seconds) {
  const timespec Time = timespecOf(std::llround(Seconds * NanosPerSecond));
  if (const int Signal = sigtimedwait(&Awaited, nullptr, &Time);
      Signal > 0 && Signal != SIGCHLD)
    throw Cancelled{Signal};
}

void endSupervising() { sigprocmask(SIG_UNBLOCK, &Awaited, nullptr); }

ProcessTree::ProcessTree(Invocation What) {
  // The pipe closes with a successful exec, and carries errno otherwise.
  std::array<int, 2> Pipe{};
  if (pipe2(Pipe.data(), O_CLOEXEC) != 0)
    throw systemProblem("make a pipe");
  Leader = fork();
  if (Leader == 0) {
    become(What);
    const int Reason = errno;
    _exit(write(Pipe[1], &Reason, sizeof Reason) < 0 ? 126 : 127);
  }
  int Reason = errno;
  close(Pipe[1]);
  const bool Failed = Leader < 0 || read(Pipe[0], &Reason, sizeof Reason) > 0;
  close(Pipe[0]);
  if (!Failed)
    return;
  errno = Reason;
  throw systemProblem("run " + inQuotes(What.Command.front()));
}

ProcessTree::~ProcessTree() {
  while (!reap()) {
    send(SIGKILL);
    usleep(1000);
  }
}

bool ProcessTree::reap() {
  int How = 0;
  pid_t Ended = 0;
  while ((Ended = waitpid(-1, &How, WNOHANG)) > 0)
    if (Ended == Leader)
      Status = WIFSIGNALED(How) ? 128 + WTERMSIG(How) : WEXITSTATUS(How);
  return Ended < 0;
}

bool ProcessTree::wait() {
  sleepUnlessCancelled(0.002);
  return reap();
}

void ProcessTree::send(int Signal) const {
  bool IsGroupInUse = false;
  for (const Relative &Each : findDescendants())
    if (Each.Group == Leader)
      IsGroupInUse = true;
    else
      kill(Each.Id, Signal);
  // The number of an empty group may have been given to a stranger.
  if (IsGroupInUse)
    kill(-Leader, Signal);
}

} // namespace cuint::tool
