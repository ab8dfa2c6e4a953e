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

char *onGetenv(const char *Name) {
  if (InputLog *const Log = InputLog::active(); Log && isInProgram())
    Log->noteVariable(Name, addressOf(__builtin_return_address(0)));
  // A program with privileges has no InputLog.
  return secure_getenv(Name);
}

long onRead(int From, char *Data, size_t Size) {
  const long Count = SystemCall(SYS_read, From, Data, Size).cancellably();
  if (InputLog *const Log = From == STDIN_FILENO && Count >= 0 && Size != 0
                                ? InputLog::active()
                                : nullptr)
    Log->noteRead({Data, static_cast<size_t>(Count)});
  return Count;
}

long reportTest(long Result, const char *Path, const void *Caller) {
  if (InputLog *const Log = InputLog::active();
      Log && (Result == 0 || errno == ENOENT))
    Log->noteTested(Path, Result == 0, addressOf(Caller));
  return Result;
}

long onAccess(const char *Path, int Mode) {
  return reportTest(syscall(SYS_faccessat, AT_FDCWD, Path, Mode), Path,
                    __builtin_return_address(0));
}
template <int Flags> long onStat(const char *Path, struct stat *Out) {
  return reportTest(syscall(SYS_newfstatat, AT_FDCWD, Path, Out, Flags), Path,
                    __builtin_return_address(0));
}
long onStatx(int At, const char *Path, int Flags, unsigned Mask, void *Out) {
  const long Result = syscall(SYS_statx, At, Path, Flags, Mask, Out);
  return At == AT_FDCWD && Path
             ? reportTest(Result, Path, __builtin_return_address(0))
             : Result;
}
/// Before glibc 2.33, stat() is compiled to a call with a version.
template <int Flags>
long onVersionedStat(int, const char *Path, struct stat *Out) {
  return reportTest(syscall(SYS_newfstatat, AT_FDCWD, Path, Out, Flags), Path,
                    __builtin_return_address(0));
}

} // namespace

void hookInputs() {
  hookLibc({{"read", onRead}});
  redirectAllImports([](const char *Name) {
    return std::strcmp(Name, "getenv") == 0 ? reinterpret_cast<void *>(onGetenv)
                                            : nullptr;
  });
}

void hookFileTests() {
  hookLibc({{"access", onAccess, true},
            {"stat", onStat<0>, true},
            {"lstat", onStat<AT_SYMLINK_NOFOLLOW>, true},
            {"statx", onStatx, true},
            {"__xstat", onVersionedStat<0>, true},
            {"__lxstat", onVersionedStat<AT_SYMLINK_NOFOLLOW>, true}});
}

} // namespace cuint
