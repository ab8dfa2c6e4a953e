/* A library to preload, which fails the runtime's FAULT_AT-th operation on
   files, or with FAULT_KILLS kills the process there. It counts what the runtime
   does before main, in a mark, and in its own directory of records. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

long readlink(const char *, char *, unsigned long);
long write(int, const void *, unsigned long);

static int strikes(const char *Path, const char *Other) {
  static long Count;
  char Thread[16] = "";
  prctl(PR_GET_NAME, Thread);
  const int IsOwn =
      strstr(Path, "cuint.files/") || strstr(Other, "cuint.files/");
  if ((!IsOwn && strcmp(Thread, "cuint-files") != 0 && !getenv("IN_MARK")) ||
      (!IsOwn && strstr(Path, "cuint")) || strncmp(Path, "/proc", 5) == 0 ||
      strstr(Path, "/report") ||
      __sync_add_and_fetch(&Count, 1) != atol(getenv("FAULT_AT")))
    return 0;
  write(2, "fault\n", 6);
  if (getenv("FAULT_KILLS"))
    raise(SIGKILL);
  errno = EIO;
  return 1;
}

static const char *pathOf(long Descriptor) {
  static __thread char Path[4096];
  char Link[64];
  sprintf(Link, "/proc/self/fd/%d", (int)Descriptor);
  const long Size = readlink(Link, Path, sizeof Path - 1);
  Path[Size < 0 ? 0 : Size] = 0;
  return Path;
}

#define FAULTY(Name, Path, Other)                                              \
  long faulty_##Name(long, long, long, long) __asm__(#Name);                   \
  long faulty_##Name(long A, long B, long C, long D) {                                  \
    long (*Real)(long, long, long, long) = dlsym(RTLD_NEXT, #Name);            \
    return strikes((char *)(Path), (char *)(Other)) ? -1 : Real(A, B, C, D);   \
  }

FAULTY(rename, A, B)

FAULTY(open, A, "")
FAULTY(lstat, A, "")
FAULTY(link, A, B)
FAULTY(unlink, A, "")
FAULTY(mkdir, A, "")
FAULTY(rmdir, A, "")
FAULTY(symlink, B, "")
FAULTY(pread, pathOf(A), "")
FAULTY(pwrite, pathOf(A), "")
FAULTY(ftruncate, pathOf(A), "")
