#include "process/DescriptorRestore.h"

#include "files/Disk.h"
#include "files/FileLocks.h"
#include "store/FileSystem.h"
#include "support/Algorithms.h"
#include "support/Log.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/un.h>

namespace cuint {
namespace {

/// A name that is taken stays so. The driver has one, for other processes
/// alone.
void bindAndListen(int Socket, const SavedDescriptor &Saved) {
  sockaddr_un Name{AF_UNIX, {}};
  const size_t Size = offsetof(sockaddr_un, sun_path) +
                      Saved.Text.copy(Name.sun_path, sizeof Name.sun_path);
  if (!Saved.Text.empty() &&
      bind(Socket, reinterpret_cast<sockaddr *>(&Name), Size) != 0 &&
      bind(Socket, reinterpret_cast<sockaddr *>(&Name),
           sizeof Name.sun_family) != 0)
    return;
  if (Saved.Values[1] != 0)
    listen(Socket, SOMAXCONN);
}

} // namespace

StagedDescriptors::StagedDescriptors(const std::vector<SavedDescriptor> &Saved,
                                     Restorer &Calls)
    : All(Saved), Plan(Calls) {
  for (const SavedDescriptor &Each : All)
    Lowest = std::max(Lowest, static_cast<int>(Each.Number) + 1);
  rlimit Most{};
  getrlimit(RLIMIT_NOFILE, &Most);
  Most.rlim_cur = std::clamp<rlim_t>(Lowest + 2 * All.size() + 256,
                                     Most.rlim_cur, Most.rlim_max);
  setrlimit(RLIMIT_NOFILE, &Most);
}

StagedDescriptors::~StagedDescriptors() {
  for (const int Each : Opened)
    close(Each);
}

int StagedDescriptors::adopt(int Made, const std::string &What) {
  require(Made >= 0, "open", What);
  const int Moved = fcntl(Made, F_DUPFD_CLOEXEC, Lowest);
  close(Made);
  require(Moved >= 0, "open", What);
  return Opened.emplace_back(Moved);
}

int StagedDescriptors::openNamed(const SavedDescriptor &Saved,
                                 bool ChecksSize) {
  const int Flags =
      static_cast<int>(Saved.Flags) & ~(O_CREAT | O_EXCL | O_TRUNC);
  const int File =
      adopt(open(Saved.Text.c_str(), Flags | O_CLOEXEC | O_NOCTTY), Saved.Text);
  if (ChecksSize && !Saved.Values.empty() && (Flags & O_ACCMODE) != O_RDONLY) {
    // Others may have appended to a log.
    const uint64_t Size = lseek(File, 0, SEEK_END);
    if ((Flags & O_APPEND) != 0 ? Size < Saved.Values[0]
                                : Size != Saved.Values[0])
      throw Failure(inQuotes(Saved.Text) +
                    ", which the job is writing, is not as it was at the save");
  }
  return File;
}

int StagedDescriptors::openPipe(const SavedDescriptor &Saved) {
  const auto [Place, IsNew] = Pipes.try_emplace(Saved.Values[0]);
  std::array<int, 2> &Ends = Place->second;
  if (IsNew) {
    require(pipe2(Ends.data(), O_NONBLOCK | O_CLOEXEC) == 0, "open", "a pipe");
    for (int &End : Ends)
      End = adopt(End, "a pipe");
    fcntl(Ends[0], F_SETPIPE_SZ, static_cast<int>(Saved.Values[1]));
  }
  require(write(Ends[1], Saved.Text.data(), Saved.Text.size()) ==
              static_cast<ssize_t>(Saved.Text.size()),
          "fill", "a pipe");
  return Ends[(Saved.Flags & O_ACCMODE) == O_RDONLY ? 0 : 1];
}

int StagedDescriptors::make(const SavedDescriptor &Saved, bool ChecksSize) {
  const std::vector<uint64_t> &Values = Saved.Values;
  int Made = -1;
  switch (Saved.Kind) {
  case DescriptorKind::Named:
    return openNamed(Saved, ChecksSize);
  case DescriptorKind::Pipe:
    return openPipe(Saved);
  case DescriptorKind::Unnamed:
    Made = adopt(memfd_create("removed", MFD_CLOEXEC), "a removed file");
    writeBytes(Made, Saved.Text, 0, "a removed file");
    return Made;
  case DescriptorKind::Event:
    Made = adopt(eventfd(0, Values[1] != 0 ? EFD_SEMAPHORE : 0), "an eventfd");
    eventfd_write(Made, Values[0]);
    return Made;
  case DescriptorKind::Socket:
    Made = adopt(socket(AF_UNIX, static_cast<int>(Values[0]), 0), "a socket");
    bindAndListen(Made, Saved);
    return Made;
  case DescriptorKind::Poll:
    return adopt(epoll_create1(0), "an epoll");
  case DescriptorKind::Signals:
    return adopt(static_cast<int>(syscall(SYS_signalfd4, -1, Values.data(),
                                          sizeof(uint64_t), 0)),
                 "a signalfd");
  case DescriptorKind::Timer:
    return adopt(timerfd_create(static_cast<int>(Values[0]), 0), "a timerfd");
  default:
    return adopt(open("/dev/null", O_RDWR), "/dev/null");
  }
}

// Closing any descriptor of a file drops the process's locks on it. So those
// are tried now, and taken again at the end.
void StagedDescriptors::addSettings(const SavedDescriptor &Saved, int Staged) {
  const std::vector<uint64_t> &Values = Saved.Values;
  for (const SavedLock &Lock : Saved.Locks) {
    takeLock(Staged, Lock, Saved.Text);
    const struct flock Region = lockOfBytes(
        Lock.IsExclusive ? F_WRLCK : F_RDLCK, Lock.Start, Lock.Size);
    if (Lock.Command == F_SETLK)
      Plan.add(
          SystemCall(SYS_fcntl, Saved.Number, F_SETLK, Plan.keepValue(Region)),
          false);
  }
  for (size_t Index = 0;
       Saved.Kind == DescriptorKind::Poll && Index < Values.size();
       Index += 3) {
    epoll_event Interest{static_cast<uint32_t>(Values[Index + 1]), {}};
    Interest.data.u64 = Values[Index + 2];
    Plan.add(SystemCall(SYS_epoll_ctl, Saved.Number, EPOLL_CTL_ADD,
                        Values[Index], Plan.keepValue(Interest)),
             false);
  }
  if (Saved.Kind == DescriptorKind::Timer)
    Plan.add(SystemCall(SYS_timerfd_settime, Saved.Number, 0,
                        Plan.keepValue(itimerspec{
                            timespecOf(static_cast<int64_t>(Values[1])),
                            timespecOf(static_cast<int64_t>(Values[2]))})));
}

void StagedDescriptors::stage(const std::vector<InheritedDescriptor> &Inherited,
                              bool ChecksSizes) {
  const auto IsGiven = [&](uint64_t Number) {
    return anyOf(Inherited, [&](const InheritedDescriptor &Each) {
      return Each.Number == Number;
    });
  };
  const int Nothing = make({}, false);
  std::map<uint64_t, int> Staged;
  for (const SavedDescriptor &Each : All) {
    int &Made = Staged[Each.Number] = Nothing;
    if (Each.Kind == DescriptorKind::Duplicate) {
      Made = valueOr(Staged, Each.Values[0], Nothing);
    } else if (Each.Kind == DescriptorKind::Inherited) {
      if (IsGiven(Each.Values[0]))
        Made = adopt(dup(static_cast<int>(Each.Values[0])),
                     "an inherited descriptor");
      if (Each.Values[0] == STDIN_FILENO && Each.Offset != 0)
        Plan.add(SystemCall(SYS_lseek, Made, Each.Offset, SEEK_SET), false);
    } else if (Each.Kind != DescriptorKind::Placeholder) {
      Made = make(Each, ChecksSizes);
      fcntl(Made, F_SETFL, static_cast<int>(Each.Flags));
      lseek(Made, static_cast<off_t>(Each.Offset), SEEK_SET);
    }
  }
  for (const SavedDescriptor &Each : All)
    Plan.add(SystemCall(SYS_dup3, Staged[Each.Number], Each.Number,
                        Each.ClosesOnExec ? O_CLOEXEC : 0));
  // A standard stream that the program had closed is closed again.
  for (const int Number : openDescriptors())
    if (Staged.count(Number) == 0 &&
        (Number <= STDERR_FILENO || !IsGiven(Number)))
      Plan.add(SystemCall(SYS_close, Number), false);
  for (const SavedDescriptor &Each : All)
    addSettings(Each, Staged[Each.Number]);
}

} // namespace cuint
