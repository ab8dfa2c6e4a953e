/* A library to preload, which fails the runtime's FAULT_AT-th operation on
   files, or with FAULT_KILLS kills the process there. It counts what the runtime
   does before main, in a mark, and in its own directory of records. With
   FAULT_IN it counts only the paths that hold that text. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

long readlink(const char *, char *, unsigned long);
long write(int, const void *, unsigned long);

/* Marks are passed over while the loop changes a library's variable. */
static long *Count;

__attribute__((constructor)) static void makeCount(void) {
  Count = mmap(0, sizeof *Count, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static int strikes(const char *Path, const char *Other) {
  char Thread[16] = "";
  prctl(PR_GET_NAME, Thread);
  const int IsOwn =
      strstr(Path, "cuint.files/") || strstr(Other, "cuint.files/");
  if (secure_getenv("FAULT_IN") && !strstr(Path, secure_getenv("FAULT_IN")))
    return 0;
  if ((!IsOwn && strcmp(Thread, "cuint-files") != 0 && !secure_getenv("IN_MARK")) ||
      (!IsOwn && strstr(Path, "cuint")) || strncmp(Path, "/proc", 5) == 0 ||
      strstr(Path, "/report") ||
      __sync_add_and_fetch(Count, 1) != atol(secure_getenv("FAULT_AT")))
    return 0;
  write(2, "fault\n", 6);
  if (secure_getenv("FAULT_KILLS"))
    raise(SIGKILL);
  errno = EIO;
  return 1;
}

enum { PathSize = 4096 };

static const char *pathOf(long Descriptor, char *Path) {
  char Link[64];
  sprintf(Link, "/proc/self/fd/%d", (int)Descriptor);
  const long Size = readlink(Link, Path, PathSize - 1);
  Path[Size < 0 ? 0 : Size] = 0;
  return Path;
}

#define FAULTY(Name, Path, Other)                                              \
  long faulty_##Name(long, long, long, long) __asm__(#Name);                   \
  long faulty_##Name(long A, long B, long C, long D) {                         \
    char Buffer[PathSize];                                                     \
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
FAULTY(pread, pathOf(A, Buffer), "")
FAULTY(pwrite, pathOf(A, Buffer), "")
FAULTY(ftruncate, pathOf(A, Buffer), "")
