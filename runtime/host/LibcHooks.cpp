#include "host/LibcHooks.h"

#include "support/Algorithms.h"
#include "support/Log.h"
#include "support/Range.h"

#include <cerrno>
#include <cstring>
#include <dlfcn.h>
#include <link.h>
#include <map>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>

namespace cuint {
namespace {

/// "movabs $target, %rax; jmp *%rax". No wrapper takes an argument in rax.
constexpr size_t JumpSize = 12;

std::array<char, JumpSize> jumpTo(void *Target) {
  std::array<char, JumpSize> Code{'\x48', '\xb8', 0, 0, 0,      0,
                                  0,      0,      0, 0, '\xff', '\xe0'};
  std::memcpy(&Code[2], static_cast<void *>(&Target), sizeof Target);
  return Code;
}

/// Whether the function begins with a jump of the kinds that hooks use.
bool isHooked(const char *Entry) {
  std::string_view Code(Entry, JumpSize);
  if (const std::string_view Endbr = "\xf3\x0f\x1e\xfa";
      startsWithAny(Code, {Endbr}))
    Code.remove_prefix(Endbr.size());
  return startsWithAny(Code, {"\xe9", "\xff\x25", "\x48\xb8", "\x49\xbb"});
}

bool hasRoomForJump(void *Entry) {
  Dl_info Info;
  Elf64_Sym *Symbol = nullptr;
  return dladdr1(Entry, &Info, reinterpret_cast<void **>(&Symbol),
                 RTLD_DL_SYMENT) != 0 &&
         Symbol != nullptr && Symbol->st_size >= JumpSize;
}

void setCodeAccess(const void *Entry, int Access) {
  const uint64_t Start = addressOf(Entry) - addressOf(Entry) % getpagesize();
  if (mprotect(pointerTo(Start), addressOf(Entry) + JumpSize - Start, Access) !=
      0)
    throw Failure(std::string("the C library's code cannot be changed: ") +
                  std::strerror(errno));
}

} // namespace

void hookLibc(std::initializer_list<LibcHook> Hooks) {
#ifndef __x86_64__
  throw Failure("this processor is not x86-64");
#endif
  if (getauxval(AT_BASE) == 0 && !dlsym(RTLD_DEFAULT, "write"))
    throw Failure("the program is linked statically");
  std::map<void *, void *> Jumps;
  // Before glibc 2.34, the thread library has copies of some wrappers.
  for (const char *Name : {"libc.so.6", "libpthread.so.0"})
    if (void *const Library = dlopen(Name, RTLD_LAZY | RTLD_NOLOAD))
      for (const LibcHook &Hook : Hooks) {
        void *const Entry = dlsym(Library, Hook.Name);
        if (Entry && hasRoomForJump(Entry) &&
            !isHooked(static_cast<char *>(Entry)))
          Jumps.emplace(Entry, Hook.Replacement);
        else if (Entry && !Hook.Yields)
          throw Failure(std::string("the C library's ") + Hook.Name +
                        " cannot be hooked; another tool may have done so");
      }
  // The program must not find an error of this search.
  dlerror();
  if (Jumps.empty())
    throw Failure("the C library is not glibc");
  for (const auto &[Entry, Target] : Jumps) {
    setCodeAccess(Entry, PROT_READ | PROT_WRITE | PROT_EXEC);
    std::memcpy(Entry, jumpTo(Target).data(), JumpSize);
    setCodeAccess(Entry, PROT_READ | PROT_EXEC);
  }
}

// A cancellation unwinds through this frame, which must have nothing to clean
// up.
__attribute__((noinline, no_sanitize("address", "thread"))) long
SystemCall::cancellably() const {
  int Before = 0;
  pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &Before);
  const long Result = syscall(Number, Arguments[0], Arguments[1], Arguments[2],
                              Arguments[3], Arguments[4], Arguments[5]);
  pthread_setcanceltype(Before, nullptr);
  return Result;
}

} // namespace cuint
