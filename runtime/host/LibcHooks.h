// Replaces system-call wrappers of the C library, by a jump at their entry.
// Unlike --wrap or a symbol of the same name, that also catches the calls of
// shared libraries, and those that the C library makes itself, as in fopen().
// A replacement makes the system call on its own.
#ifndef CUINT_HOST_LIBCHOOKS_H
#define CUINT_HOST_LIBCHOOKS_H

#include <array>
#include <initializer_list>
#include <sys/syscall.h>
#include <unistd.h>

namespace cuint {

struct LibcHook {
  template <typename Function>
  LibcHook(const char *Symbol, Function *Body, bool MayYield = false)
      : Name(Symbol), Replacement(reinterpret_cast<void *>(Body)),
        Yields(MayYield) {}

  const char *Name;
  void *Replacement;
  /// If another library has hooked the function, its hook stays, and that is no
  /// failure.
  bool Yields;
};

/// Passes over the names that this C library lacks. Throws Failure, and then
/// has replaced nothing unless the system has run out of memory.
void hookLibc(std::initializer_list<LibcHook> Hooks);

/// A system call with its arguments.
struct SystemCall {
  template <typename... Values>
  explicit SystemCall(long Which, Values... Each)
      : Number(Which), Arguments{wordOf(Each)...} {}

  /// Makes the call. Like the C library, it returns -1 and sets errno on
  /// failure.
  long operator()() const {
    return syscall(Number, Arguments[0], Arguments[1], Arguments[2],
                   Arguments[3], Arguments[4], Arguments[5]);
  }
  /// Makes the call such that pthread_cancel() can end a wait in it.
  long cancellably() const;

  long Number;
  std::array<long, 6> Arguments;

private:
  static long wordOf(long Value) { return Value; }
  static long wordOf(const void *Value) {
    return reinterpret_cast<long>(Value);
  }
};

} // namespace cuint

#endif // CUINT_HOST_LIBCHOOKS_H
