#include "process/Callers.h"

#include "host/ObjectFile.h"
#include "host/ProgramLibraries.h"
#include "support/Range.h"

#include <cstring>
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <unwind.h>

namespace cuint {
namespace {

struct StackWalk {
  Range Libc;
  uint64_t Caller;
  bool HasPassedHook = false;
};

_Unwind_Reason_Code visitFrame(_Unwind_Context *Frame, void *Argument) {
  StackWalk &Walk = *static_cast<StackWalk *>(Argument);
  const uint64_t Address = _Unwind_GetIP(Frame);
  Walk.HasPassedHook |= Address == Walk.Caller;
  if (!Walk.HasPassedHook || Address == 0 || holds(Walk.Libc, Address))
    return _URC_NO_REASON;
  Walk.Caller = Address;
  return _URC_END_OF_STACK;
}

} // namespace

uint64_t callerBeyondLibc(uint64_t Caller) {
  // The address of a function could be that of the executable's stub for it.
  const auto Libc = objectAt(addressOf(gnu_get_libc_version()));
  StackWalk Walk{Libc ? extentOf(*Libc) : Range{}, Caller};
  if (holds(Walk.Libc, Caller))
    _Unwind_Backtrace(visitFrame, &Walk);
  return Walk.Caller;
}

bool asksForProgram(uint64_t Caller) {
  Dl_info Object{};
  return belongsToProgram(Caller) ||
         (dladdr(pointerTo<void>(Caller), &Object) != 0 &&
          std::strstr(Object.dli_fname, "/libgfortran") != nullptr);
}

} // namespace cuint
