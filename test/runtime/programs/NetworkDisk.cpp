// A library to preload, which makes every disk behave as a network's may.
//
// A job's answer that was missing stays so until its directory is opened, as on
// NFS. With STAND_IN_LOCKS=local no process sees another's locks, as if each
// had a node of its own, and with STAND_IN_LOCKS=none there are no locks.
#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <dlfcn.h>
#include <fcntl.h>
#include <mutex>
#include <set>
#include <string>
#include <unistd.h>

namespace {

template <typename Function> Function *next(const char *Name) {
  return reinterpret_cast<Function *>(dlsym(RTLD_NEXT, Name));
}

template <typename Call>
int lookUp(const std::string &Path, int Flags, Call Real) {
  static auto &Lock = *new std::mutex;
  static auto &Missing = *new std::set<std::string>;
  const std::lock_guard<std::mutex> Held(Lock);
  if ((Flags & O_DIRECTORY) != 0)
    Missing.erase(Missing.lower_bound(Path + '/'),
                  Missing.lower_bound(Path + '0'));

  errno = ENOENT;
  const int Result = Missing.count(Path) != 0 ? -1 : Real();
  if (Result < 0 && errno == ENOENT &&
      Path.find(".answer") != std::string::npos)
    Missing.insert(Path);
  return Result;
}

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int access(const char *Path, int Mode) noexcept {
  return lookUp(Path, 0,
                [&] { return next<decltype(access)>("access")(Path, Mode); });
}

extern "C" int open(const char *Path, int Flags, ...) {
  va_list Rest;
  va_start(Rest, Flags);
  const int Mode = va_arg(Rest, int);
  va_end(Rest);
  return lookUp(Path, Flags, [&] {
    return next<int(const char *, int, ...)>("open")(Path, Flags, Mode);
  });
}

extern "C" int fcntl(int Descriptor, int Command, ...) {
  va_list Rest;
  va_start(Rest, Command);
  void *const Argument = va_arg(Rest, void *);
  va_end(Rest);
  const char *const Locks = std::getenv("STAND_IN_LOCKS");
  const bool Asks = Command == F_GETLK || Command == F_OFD_GETLK;
  const bool Sets =
      Command == F_SETLK || Command == F_SETLKW || Command == F_OFD_SETLK;
  if (!Locks || (!Asks && !Sets))
    return next<int(int, int, ...)>("fcntl")(Descriptor, Command, Argument);
  if (Asks)
    static_cast<flock *>(Argument)->l_type = F_UNLCK;
  errno = ENOSYS;
  return *Locks == 'l' ? 0 : -1;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
