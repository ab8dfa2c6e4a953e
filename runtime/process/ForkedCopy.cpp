#include "process/ForkedCopy.h"

#include "host/LastingDescriptors.h"
#include "store/ProcessState.h"
#include "support/Log.h"

#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utility>

namespace cuint {
namespace {

struct Request {
  Range Pages;
  uint64_t IsReadable;
};

/// An answer begins with one of these, and goes on with the pages that it
/// names.
using PagesWithData = std::array<bool, PagesPerWindow>;

/// Calls Action with the offsets of each run of such pages, while it succeeds.
template <typename Callable>
bool forEachRun(const PagesWithData &HasData, const Callable &Action) {
  for (size_t First = 0, End = 0; First < HasData.size(); First = End + 1) {
    for (End = First; End < HasData.size() && HasData[End];)
      ++End;
    if (End != First &&
        !Action(Range{First * HostPageSize, (End - First) * HostPageSize}))
      return false;
  }
  return true;
}

bool receive(int From, void *Out, uint64_t Size) {
  for (uint64_t Done = 0; Done < Size;) {
    const ssize_t Count =
        recv(From, static_cast<char *>(Out) + Done, Size - Done, MSG_WAITALL);
    if (Count == 0 || (Count < 0 && errno != EINTR))
      return false;
    Done += std::max<ssize_t>(Count, 0);
  }
  return true;
}

// The child's memory is the image. So it makes only plain system calls, which
// write nothing but errno. Its threads share that, and never read it.

void closeAllBut(int Kept) {
  constexpr long CloseRange = 436;
  if (syscall(CloseRange, 0, Kept - 1, 0) == 0 &&
      syscall(CloseRange, Kept + 1, UINT32_MAX, 0) == 0)
    return;
  rlimit Most{};
  syscall(SYS_getrlimit, RLIMIT_NOFILE, &Most);
  for (rlim_t Number = 0; Number < std::min<rlim_t>(Most.rlim_cur, 1 << 16);
       ++Number)
    if (Number != static_cast<rlim_t>(Kept))
      syscall(SYS_close, Number);
}

/// Returns the count, or the negative error number.
long writeWithoutErrno(int To, uint64_t Start, uint64_t Size) {
  long Result = SYS_write;
  asm volatile("syscall"
               : "+a"(Result)
               : "D"(To), "S"(Start), "d"(Size)
               : "rcx", "r11", "memory");
  return Result;
}

bool sendPages(int To, Range Pages) {
  static constexpr std::array<char, HostPageSize> Zeros{};
  for (bool IsReadable = false; Pages.Size != 0;) {
    long Count = writeWithoutErrno(To, Pages.Start, Pages.Size);
    const uint64_t Rest = HostPageSize - Pages.Start % HostPageSize;
    // A write fails as a whole if a later page is at fault.
    if (Count == -EFAULT)
      Count = writeWithoutErrno(To, Pages.Start, Rest);
    if (Count == -EFAULT && !std::exchange(IsReadable, true)) {
      syscall(SYS_mprotect, Pages.Start + Rest - HostPageSize, HostPageSize,
              PROT_READ);
      continue;
    }
    if (Count == -EFAULT)
      Count = writeWithoutErrno(To, addressOf(Zeros.data()), Rest);
    if (Count < 0)
      return false;
    IsReadable = false;
    Pages = {Pages.Start + Count, Pages.Size - Count};
  }
  return true;
}

// Most of what the driver has brought from the GPU is zeros.
bool answer(int To, const Request &Asked) {
  PagesWithData HasData{};
  for (uint64_t Page = 0; Page < Asked.Pages.Size / HostPageSize; ++Page)
    HasData[Page] =
        Asked.IsReadable == 0 ||
        !isZeroPage(pointerTo(Asked.Pages.Start + Page * HostPageSize));
  return syscall(SYS_write, To, HasData.data(), sizeof HasData) ==
             sizeof HasData &&
         forEachRun(HasData, [&](const Range &Run) {
           return sendPages(To, {Asked.Pages.Start + Run.Start, Run.Size});
         });
}

/// Each thread has a table of descriptors of its own.
[[noreturn]] int servePages(void *End) {
  const int Connection = *static_cast<int *>(End);
  closeAllBut(Connection);
  for (Request Asked{};
       syscall(SYS_recvfrom, Connection, &Asked, sizeof Asked, MSG_WAITALL,
               nullptr, nullptr) == sizeof Asked &&
       answer(Connection, Asked);) {
  }
  syscall(SYS_exit_group, 0);
  __builtin_unreachable();
}

} // namespace

bool isZeroPage(const void *Page) {
  static constexpr std::array<char, HostPageSize> Zeros{};
  return std::memcmp(Page, Zeros.data(), Zeros.size()) == 0;
}

ForkedCopy::Connection::Connection() {
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, Ends.data()) != 0)
    throw Failure(std::string("cannot make a socket: ") + std::strerror(errno));
  const int Room = MaxBlobSize;
  for (int &End : Ends) {
    End = makeLasting(End);
    setsockopt(End, SOL_SOCKET, SO_SNDBUF, &Room, sizeof Room);
  }
}

ForkedCopy::Connection::~Connection() {
  for (const int End : Ends)
    closeLasting(End);
}

ForkedCopy::~ForkedCopy() {
  if (Child <= 0)
    return;
  // A child of the program's may have the connections too.
  syscall(SYS_kill, Child, SIGKILL);
  waitpid(Child, nullptr, static_cast<int>(__WCLONE));
}

__attribute__((noinline)) void ForkedCopy::serve() {
  syscall(SYS_prctl, PR_SET_NAME, "cuint-copy");
  // Only the child touches these, so what the image has of them does not
  // matter.
  alignas(16) static std::array<std::array<char, 32 << 10>, ThreadCount - 1>
      Stacks;
  // The connection of a thread that cannot start ends, and read() fails.
  for (size_t Index = 0; Index < Stacks.size(); ++Index)
    clone(servePages, Stacks[Index].end(),
          CLONE_VM | CLONE_SIGHAND | CLONE_THREAD, &Connections[Index].Ends[1]);
  servePages(&Connections.back().Ends[1]);
}

void ForkedCopy::take() {
  const long Made = syscall(SYS_clone, 0, 0, 0, 0, 0);
  if (Made == 0)
    serve();
  Error = errno;
  Child = static_cast<pid_t>(Made);
  // The connections must end if the child does.
  for (const Connection &Each : Connections)
    syscall(SYS_dup3, Each.Ends[0], Each.Ends[1], O_CLOEXEC);
}

std::string ForkedCopy::directory() const {
  if (Child <= 0)
    throw Failure(std::string("the process cannot be forked: ") +
                  std::strerror(Error));
  return "/proc/" + std::to_string(Child);
}

void ForkedCopy::read(const Range &Pages, bool IsReadable, char *Out) {
  std::memset(Out, 0, Pages.Size);
  const Request Asked{Pages, IsReadable};
  PagesWithData HasData{};
  Connection &Chosen =
      Connections[Pages.Start / MaxBlobSize % Connections.size()];
  const int End = Chosen.Ends[0];
  const std::lock_guard<std::mutex> Held(Chosen.Lock);
  if (send(End, &Asked, sizeof Asked, MSG_NOSIGNAL) != sizeof Asked ||
      !receive(End, HasData.data(), sizeof HasData) ||
      !forEachRun(HasData, [&](const Range &Run) {
        return receive(End, Out + Run.Start, Run.Size);
      }))
    throw Failure("the process that kept a copy of the job's memory has been "
                  "killed, or could not start its threads");
}

} // namespace cuint
