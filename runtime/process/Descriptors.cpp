#include "process/Descriptors.h"

#include "files/DescriptorOrigins.h"
#include "files/Disk.h"
#include "files/FileLocks.h"
#include "host/LastingDescriptors.h"
#include "process/Identity.h"
#include "process/ProcFiles.h"
#include "support/Algorithms.h"
#include "support/Log.h"

#include <fcntl.h>
#include <filesystem>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <sys/timerfd.h>
#include <sys/un.h>

namespace cuint {
namespace {

constexpr uint64_t MostUnnamedBytes = 64 << 20;

struct OpenDescriptor {
  int Number;
  int Flags;
  struct stat Status;
  std::string Target;
  /// Its file in /proc/self/fdinfo.
  std::string Details;
};

bool isSameFile(const OpenDescriptor &A, const OpenDescriptor &B) {
  return A.Status.st_dev == B.Status.st_dev &&
         A.Status.st_ino == B.Status.st_ino;
}

[[noreturn]] void cannotCarry(const std::string &What) {
  throw Failure("it has " + What + " open");
}

bool isDuplicate(const OpenDescriptor &Own, const OpenDescriptor &Other) {
  return isSameFile(Own, Other) && !isLasting(Other.Number) &&
         areDuplicates(Own.Number, Other.Number);
}

/// Files beyond the standard streams are opened by their names, since a
/// rollback may replace them.
const InheritedDescriptor *
findInherited(const OpenDescriptor &Own,
              const std::vector<InheritedDescriptor> &All) {
  const bool IsOtherNull = isOtherNullDevice(Own.Number);
  const int Origin = originOf(Own.Number);
  const uint64_t Access = Own.Flags & O_ACCMODE;
  // /dev/stdout is opened for writing, but a terminal is given for reading too.
  const bool MayBeNarrower = Origin != Own.Number && Access == O_WRONLY;
  const InheritedDescriptor *Found = nullptr;
  for (const InheritedDescriptor &Each : All) {
    const bool IsInPlace = Each.Number == static_cast<uint64_t>(Origin);
    if (Each.Device == Own.Status.st_dev && Each.Inode == Own.Status.st_ino &&
        (Each.Access == Access || (IsInPlace && MayBeNarrower)) &&
        (Each.Number <= STDERR_FILENO || !S_ISREG(Own.Status.st_mode)) &&
        (Each.Number != STDOUT_FILENO || !IsOtherNull) &&
        (IsInPlace || (!Found && Each.Number != STDIN_FILENO && !IsOtherNull &&
                       (Own.Status.st_mode & S_IFMT) != 0)))
      Found = &Each;
  }
  return Found;
}

/// Counts the names that the File has in a Directory.
nlink_t linksIn(const std::string &Directory, const OpenDescriptor &File) {
  nlink_t Count = 0;
  std::error_code Error;
  for (std::filesystem::directory_iterator Each(Directory, Error), End;
       !Error && Each != End; Each.increment(Error))
    if (OpenDescriptor Named{};
        lstat(Each->path().c_str(), &Named.Status) == 0 &&
        isSameFile(Named, File))
      ++Count;
  return Count;
}

void describeFile(const OpenDescriptor &Own,
                  const std::vector<OpenDescriptor> &All,
                  const std::string &Stash, SavedDescriptor &Saved) {
  const uint64_t Size = Own.Status.st_size;
  const bool IsRegular = S_ISREG(Own.Status.st_mode);
  // A removed file may have another link. The image's copy of it is true only
  // if nothing can change the file, and so only if that link is in the Stash.
  const bool IsLinkedElsewhere = Own.Status.st_nlink != 0 &&
                                 isShownAsRemoved(Own.Target) &&
                                 access(Own.Target.c_str(), F_OK) != 0;
  if (IsLinkedElsewhere && ((Own.Flags & O_ACCMODE) != O_RDONLY ||
                            linksIn(Stash, Own) != Own.Status.st_nlink))
    cannotCarry(inQuotes(Own.Target) + ", which has another name,");
  // NFS keeps a removed file under such a name while it is open.
  if (Own.Status.st_nlink != 0 && !IsLinkedElsewhere &&
      Own.Target.find("/.nfs") == std::string::npos) {
    const std::string OwnProcess =
        "/proc/" + std::to_string(trueProcessId()) + "/";
    const bool IsOfProcess = startsWithAny(Own.Target, {OwnProcess});
    if (startsWithAny(Own.Target, {OwnProcess + "task/"}))
      cannotCarry(inQuotes(Own.Target));
    Saved.Kind = DescriptorKind::Named;
    Saved.Text = IsOfProcess
                     ? "/proc/self/" + Own.Target.substr(OwnProcess.size())
                     : Own.Target;
    if (IsRegular && !startsWithAny(Own.Target, {"/proc/", "/sys/"}))
      Saved.Values = {Size};
    Saved.Locks = locksIn(std::istringstream(Own.Details));
    return;
  }
  if (!IsRegular || Size > MostUnnamedBytes)
    cannotCarry(inQuotes(Own.Target) +
                (IsRegular ? ", which has over 64 MiB," : ""));
  if (anyOf(All,
            [&](const OpenDescriptor &Each) {
              return Each.Number < Own.Number && isSameFile(Each, Own);
            }) ||
      contentsOfFile("/proc/self/maps").find(" " + Own.Target + "\n") !=
          std::string::npos)
    throw Failure("it reaches " + inQuotes(Own.Target) + " in two ways");
  Saved.Kind = DescriptorKind::Unnamed;
  Saved.Text = contentsOfFile(pathOfDescriptor(Own.Number));
  require(Saved.Text.size() == Size, "read", Own.Target);
}

void describePipe(const OpenDescriptor &Own,
                  const std::vector<OpenDescriptor> &All,
                  SavedDescriptor &Saved) {
  pollfd Peer{Own.Number, 0, 0};
  if (!startsWithAny(Own.Target, {"pipe:"}) ||
      (poll(&Peer, 1, 0) == 0 && !anyOf(All, [&](const OpenDescriptor &Each) {
         return isSameFile(Each, Own) &&
                ((Each.Flags ^ Own.Flags) & O_ACCMODE) != 0;
       })))
    cannotCarry("a pipe to another process");
  const int Capacity = fcntl(Own.Number, F_GETPIPE_SZ);
  Saved.Kind = DescriptorKind::Pipe;
  Saved.Values = {Own.Status.st_ino, static_cast<uint64_t>(Capacity)};
  int Count = 0;
  if ((Own.Flags & O_ACCMODE) != O_RDONLY ||
      ioctl(Own.Number, FIONREAD, &Count) != 0 || Count == 0)
    return;
  std::array<int, 2> Second{};
  require(pipe2(Second.data(), O_CLOEXEC) == 0, "copy", Own.Target);
  fcntl(Second[0], F_SETPIPE_SZ, Capacity);
  Saved.Text.resize(Count);
  const bool IsCopied =
      tee(Own.Number, Second[1], Count, SPLICE_F_NONBLOCK) == Count &&
      read(Second[0], Saved.Text.data(), Count) == Count;
  for (const int End : Second)
    close(End);
  require(IsCopied, "copy", Own.Target);
}

void describeSocket(const OpenDescriptor &Own, SavedDescriptor &Saved) {
  const auto Option = [&](int Name) {
    int Value = 0;
    socklen_t Size = sizeof Value;
    getsockopt(Own.Number, SOL_SOCKET, Name, &Value, &Size);
    return static_cast<uint64_t>(Value);
  };
  sockaddr_un Name{};
  socklen_t Size = sizeof Name;
  auto *const Address = reinterpret_cast<sockaddr *>(&Name);
  if (Option(SO_DOMAIN) != AF_UNIX)
    cannotCarry("a network socket");
  if (getpeername(Own.Number, Address, &Size) == 0 ||
      getsockname(Own.Number, Address, &Size) != 0 || Name.sun_path[0] != '\0')
    cannotCarry("a Unix socket with a peer or a path");
  Saved.Kind = DescriptorKind::Socket;
  Saved.Text.assign(Name.sun_path, Size - offsetof(sockaddr_un, sun_path));
  Saved.Values = {Option(SO_TYPE), Option(SO_ACCEPTCONN)};
}

void describeSpecial(const OpenDescriptor &Own, SavedDescriptor &Saved) {
  const std::string &Details = Own.Details;
  if (Own.Target == "anon_inode:[eventfd]") {
    Saved.Kind = DescriptorKind::Event;
    Saved.Values = {numberAfter(Details, "eventfd-count:", 16),
                    numberAfter(Details, "eventfd-semaphore:")};
  } else if (Own.Target == "anon_inode:[signalfd]") {
    Saved.Kind = DescriptorKind::Signals;
    Saved.Values = {numberAfter(Details, "sigmask:", 16)};
  } else if (Own.Target == "anon_inode:[eventpoll]") {
    Saved.Kind = DescriptorKind::Poll;
    for (const std::string &Line : partsOf(Details))
      if (startsWithAny(Line, {"tfd:"}))
        Saved.Values.insert(Saved.Values.end(),
                            {numberAfter(Line, "tfd:"),
                             numberAfter(Line, "events:", 16),
                             numberAfter(Line, "data:", 16)});
  } else if (itimerspec Times{}; timerfd_gettime(Own.Number, &Times) == 0) {
    // An expiry that has not been read comes again at once.
    Saved.Kind = DescriptorKind::Timer;
    Saved.Values = {numberAfter(Details, "clockid:"),
                    static_cast<uint64_t>(nanosOf(Times.it_interval)),
                    static_cast<uint64_t>(numberAfter(Details, "ticks:") != 0
                                              ? 1
                                              : nanosOf(Times.it_value))};
  } else {
    cannotCarry(inQuotes(Own.Target));
  }
}

bool isStatelessDevice(const OpenDescriptor &Own) {
  constexpr unsigned MemoryDevices = 1;
  return S_ISCHR(Own.Status.st_mode) &&
         (major(Own.Status.st_rdev) == MemoryDevices ||
          Own.Target == "/dev/tty");
}

SavedDescriptor describe(const OpenDescriptor &Own,
                         const std::vector<OpenDescriptor> &All,
                         const std::vector<InheritedDescriptor> &Inherited,
                         const std::string &Stash) {
  SavedDescriptor Saved;
  Saved.Number = Own.Number;
  Saved.Flags = Own.Flags;
  Saved.ClosesOnExec = fcntl(Own.Number, F_GETFD) != 0;
  if (isLasting(Own.Number))
    return Saved;
  Saved.Offset = numberAfter(Own.Details, "pos:");
  const mode_t Mode = Own.Status.st_mode;
  if (const InheritedDescriptor *const Given = findInherited(Own, Inherited)) {
    Saved.Kind = DescriptorKind::Inherited;
    Saved.Values = {Given->Number};
  } else if (const auto Original =
                 std::find_if(All.begin(), All.end(),
                              [&](const OpenDescriptor &Each) {
                                return Each.Number < Own.Number &&
                                       !findInherited(Each, Inherited) &&
                                       isDuplicate(Own, Each);
                              });
             Original != All.end()) {
    Saved.Kind = DescriptorKind::Duplicate;
    Saved.Values = {static_cast<uint64_t>(Original->Number)};
  } else if (startsWithAny(Own.Target, {"anon_inode:"})) {
    describeSpecial(Own, Saved);
  } else if (S_ISREG(Mode) || S_ISDIR(Mode) || isStatelessDevice(Own)) {
    describeFile(Own, All, Stash, Saved);
  } else if (S_ISFIFO(Mode)) {
    describePipe(Own, All, Saved);
  } else if (S_ISSOCK(Mode)) {
    describeSocket(Own, Saved);
  } else {
    cannotCarry(inQuotes(Own.Target));
  }
  return Saved;
}

} // namespace

std::vector<int> openDescriptors() {
  std::vector<int> Numbers;
  std::error_code Error;
  for (std::filesystem::directory_iterator Each("/proc/self/fd", Error), End;
       !Error && Each != End; Each.increment(Error))
    Numbers.push_back(std::stoi(Each->path().filename()));
  if (Error)
    throw Failure("its descriptors cannot be listed: " + Error.message());
  eraseIf(Numbers, [](int Each) { return fcntl(Each, F_GETFD) < 0; });
  std::sort(Numbers.begin(), Numbers.end());
  return Numbers;
}

std::vector<InheritedDescriptor> inheritedDescriptors() {
  markDiscardedOutput(STDOUT_FILENO);
  std::vector<InheritedDescriptor> Found;
  for (const int Number : openDescriptors())
    if (struct stat Status{};
        fcntl(Number, F_GETFD) == 0 && fstat(Number, &Status) == 0)
      Found.push_back(
          {static_cast<uint64_t>(Number), Status.st_dev, Status.st_ino,
           static_cast<uint64_t>(fcntl(Number, F_GETFL) & O_ACCMODE)});
  return Found;
}

std::vector<SavedDescriptor>
describeDescriptors(const std::vector<InheritedDescriptor> &Inherited,
                    const std::string &Stash) {
  std::vector<OpenDescriptor> All;
  for (const int Number : openDescriptors()) {
    OpenDescriptor &Own = All.emplace_back(OpenDescriptor{
        Number,
        fcntl(Number, F_GETFL),
        {},
        targetOf(pathOfDescriptor(Number)),
        contentsOfFile("/proc/self/fdinfo/" + std::to_string(Number))});
    require(isLasting(Number) || fstat(Number, &Own.Status) == 0, "examine",
            Own.Target);
  }
  std::vector<SavedDescriptor> Saved;
  Saved.reserve(All.size());
  for (const OpenDescriptor &Own : All)
    Saved.push_back(describe(Own, All, Inherited, Stash));
  return Saved;
}

} // namespace cuint
