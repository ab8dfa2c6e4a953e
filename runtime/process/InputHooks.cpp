#include "process/InputHooks.h"

#include "host/LibcHooks.h"
#include "host/OwnImports.h"
#include "host/Signals.h"
#include "process/InputLog.h"
#include "support/Range.h"

#include <cstring>
#include <fcntl.h>

namespace cuint {
namespace {

int (*RealAccessAt)(int, const char *, int, int) = nullptr;

char *onGetenv(const char *Name) {
  if (InputLog *const Log = InputLog::active(); Log && isInProgram())
    Log->noteVariable(Name, addressOf(__builtin_return_address(0)));
  // A program with privileges has no InputLog.
  return secure_getenv(Name);
}

long onRead(int From, char *Data, size_t Size) {
  const long Count = SystemCall(SYS_read, From, Data, Size).cancellably();
  if (InputLog *const Log = InputLog::active(); Log && Count >= 0 && Size != 0)
    Log->noteRead(From, {Data, static_cast<size_t>(Count)},
                  __builtin_return_address(0));
  return Count;
}

/// Reports the call that has just returned that Result, and returns it too.
long reportTest(long Result, int At, const char *Path, const void *Caller) {
  if (InputLog *const Log = InputLog::active())
    Log->noteTested(Result, At, Path, Caller);
  return Result;
}

long onAccess(const char *Path, int Mode) {
  return reportTest(syscall(SYS_faccessat, AT_FDCWD, Path, Mode), AT_FDCWD,
                    Path, __builtin_return_address(0));
}
/// Old kernels leave the Flags to the C library, so its function must stay.
int onAccessAt(int At, const char *Path, int Mode, int Flags) {
  const int Result = RealAccessAt(At, Path, Mode, Flags);
  reportTest(Result, At, Path, __builtin_return_address(0));
  return Result;
}

long examine(int At, const char *Path, struct stat *Out, int Flags,
             const void *Caller) {
  return reportTest(syscall(SYS_newfstatat, At, Path, Out, Flags), At, Path,
                    Caller);
}
template <int Flags> long onStat(const char *Path, struct stat *Out) {
  return examine(AT_FDCWD, Path, Out, Flags, __builtin_return_address(0));
}
long onStatAt(int At, const char *Path, struct stat *Out, int Flags) {
  return examine(At, Path, Out, Flags, __builtin_return_address(0));
}
/// Before glibc 2.33, stat() is compiled to a call with a version.
template <int Flags>
long onVersionedStat(int, const char *Path, struct stat *Out) {
  return examine(AT_FDCWD, Path, Out, Flags, __builtin_return_address(0));
}
long onVersionedStatAt(int, int At, const char *Path, struct stat *Out,
                       int Flags) {
  return examine(At, Path, Out, Flags, __builtin_return_address(0));
}
long onStatx(int At, const char *Path, int Flags, unsigned Mask, void *Out) {
  return reportTest(syscall(SYS_statx, At, Path, Flags, Mask, Out), At, Path,
                    __builtin_return_address(0));
}

/// realpath() asks this of each part of a path. EINVAL says that the part is
/// there, and is no link.
long onReadLink(const char *Path, char *Out, size_t Size) {
  const long Result = syscall(SYS_readlinkat, AT_FDCWD, Path, Out, Size);
  reportTest(Size != 0 && errno == EINVAL ? 0 : Result, AT_FDCWD, Path,
             __builtin_return_address(0));
  return Result;
}

void redirectAll(const char *Import, void *Replacement) {
  redirectAllImports([&](const char *Name) {
    return std::strcmp(Name, Import) == 0 ? Replacement : nullptr;
  });
}

} // namespace

void hookInputs() {
  hookLibc({{"read", onRead}});
  redirectAll("getenv", reinterpret_cast<void *>(onGetenv));
}

void hookFileTests() {
  hookLibc({{"access", onAccess, true},
            {"stat", onStat<0>, true},
            {"lstat", onStat<AT_SYMLINK_NOFOLLOW>, true},
            {"fstatat", onStatAt, true},
            {"statx", onStatx, true},
            {"readlink", onReadLink, true},
            {"__xstat", onVersionedStat<0>, true},
            {"__lxstat", onVersionedStat<AT_SYMLINK_NOFOLLOW>, true},
            {"__fxstatat", onVersionedStatAt, true}});
  redirectAll("faccessat", wrapImport("faccessat", RealAccessAt, onAccessAt));
}

} // namespace cuint
