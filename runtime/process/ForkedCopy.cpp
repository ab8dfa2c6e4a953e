#include "process/ForkedCopy.h"

#include "host/LastingDescriptors.h"
#include "store/ProcessState.h"
#include "support/Log.h"

#include <csignal>
#include <cstring>
#include <fcntl.h>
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

// The child's memory is the image. So it makes only plain system calls, which
// write nothing but errno.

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

bool sendPages(int To, Range Pages) {
  static constexpr std::array<char, HostPageSize> Zeros{};
  for (bool IsReadable = false; Pages.Size != 0;) {
    long Count = syscall(SYS_write, To, Pages.Start, Pages.Size);
    if (Count < 0 && errno != EFAULT)
      return false;
    const uint64_t Rest = HostPageSize - Pages.Start % HostPageSize;
    // A write fails as a whole if a later page is at fault.
    if (Count < 0)
      Count = syscall(SYS_write, To, Pages.Start, Rest);
    if (Count < 0 && !std::exchange(IsReadable, true)) {
      syscall(SYS_mprotect, Pages.Start + Rest - HostPageSize, HostPageSize,
              PROT_READ);
      continue;
    }
    if (Count < 0 && (Count = syscall(SYS_write, To, Zeros.data(), Rest)) < 0)
      return false;
    IsReadable = false;
    Pages = {Pages.Start + Count, Pages.Size - Count};
  }
  return true;
}

[[noreturn]] __attribute__((noinline)) void servePages(int Connection) {
  closeAllBut(Connection);
  syscall(SYS_prctl, PR_SET_NAME, "cuint-copy");
  for (Range Asked{}; syscall(SYS_recvfrom, Connection, &Asked, sizeof Asked,
                              MSG_WAITALL, nullptr, nullptr) == sizeof Asked &&
                      sendPages(Connection, Asked);) {
  }
  syscall(SYS_exit_group, 0);
  __builtin_unreachable();
}

} // namespace

ForkedCopy::ForkedCopy() {
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, Ends.data()) != 0)
    throw Failure(std::string("cannot make a socket: ") + std::strerror(errno));
  const int Room = MaxBlobSize;
  for (int &End : Ends) {
    End = makeLasting(End);
    setsockopt(End, SOL_SOCKET, SO_SNDBUF, &Room, sizeof Room);
  }
}

ForkedCopy::~ForkedCopy() {
  for (const int End : Ends)
    if (End >= 0)
      closeLasting(End);
  if (Child <= 0)
    return;
  // A child of the program's may have the connection too.
  syscall(SYS_kill, Child, SIGKILL);
  waitpid(Child, nullptr, static_cast<int>(__WCLONE));
}

void ForkedCopy::take() {
  const long Made = syscall(SYS_clone, 0, 0, 0, 0, 0);
  if (Made == 0)
    servePages(Ends[1]);
  Error = errno;
  Child = static_cast<pid_t>(Made);
  // The connection must end if the child does.
  syscall(SYS_dup3, Ends[0], Ends[1], O_CLOEXEC);
}

std::string ForkedCopy::directory() const {
  if (Child <= 0)
    throw Failure(std::string("the process cannot be forked: ") +
                  std::strerror(Error));
  return "/proc/" + std::to_string(Child);
}

void ForkedCopy::read(const Range &Pages, char *Out) {
  const std::lock_guard<std::mutex> Held(Lock);
  bool IsAlive =
      send(Ends[0], &Pages, sizeof Pages, MSG_NOSIGNAL) == sizeof Pages;
  for (uint64_t Done = 0; IsAlive && Done < Pages.Size;) {
    const ssize_t Count =
        recv(Ends[0], Out + Done, Pages.Size - Done, MSG_WAITALL);
    IsAlive = Count > 0 || (Count < 0 && errno == EINTR);
    Done += std::max<ssize_t>(Count, 0);
  }
  if (!IsAlive)
    throw Failure(
        "the process that kept a copy of the job's memory has been killed");
}

} // namespace cuint
