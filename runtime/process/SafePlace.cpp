#include "process/SafePlace.h"

#include "host/ObjectFile.h"
#include "host/Waits.h"
#include "support/Algorithms.h"
#include "support/Holding.h"
#include "support/Range.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <unwind.h>

namespace cuint {
namespace {

struct SensitiveCode {
  /// The C library, the unwinder, the allocator and the vDSO.
  std::array<Range, 8> System{};
  Range Vdso{};
  Range Loader{};
  Range Driver{};
  Range Yield{};
  /// qsort_r() has no lock while it calls out.
  uint64_t Sort = 0;
};

SensitiveCode Sensitive;

bool isSystemCode(const SensitiveCode &Code, uint64_t Address) {
  return anyOf(Code.System,
               [&](const Range &Each) { return holds(Each, Address); });
}

SensitiveCode searchObjects() {
  SensitiveCode Found;
  size_t Count = 0;
  const uint64_t Allocator = addressOf(dlsym(RTLD_NEXT, "malloc"));
  Found.Sort = addressOf(dlsym(RTLD_NEXT, "qsort_r"));
  Found.Yield = {addressOf(dlsym(RTLD_NEXT, "sched_yield")), 16};
  anyLoadedObject([&](const dl_phdr_info &Object) {
    const std::string_view Path = Object.dlpi_name;
    const std::string_view Name = Path.substr(Path.rfind('/') + 1);
    const Range Extent = extentOf(Object);
    if (holds(Extent, getauxval(AT_SYSINFO_EHDR)))
      Found.Vdso = Extent;
    if (holds(Extent, getauxval(AT_BASE)))
      Found.Loader = Extent;
    if (startsWithAny(Name, {"libcuda.so"}))
      Found.Driver = Extent;
    if ((startsWithAny(Name, {"libc.so", "libpthread.so", "libdl.so",
                              "libgcc_s.so", "linux-vdso"}) ||
         holds(Extent, Allocator)) &&
        Count < Found.System.size())
      Found.System[Count++] = Extent;
    return false;
  });
  return Found;
}

struct Callers {
  const SensitiveCode &Code;
  bool HasLoader = false;
  bool HasDriver = false;
  bool BeginsInDriver = false;
  /// How many frames lie beyond the first run of the system's that has called
  /// out. The main thread has one, of _start.
  unsigned Beyond = 0;
  /// The frames of the handler have been passed.
  bool HasBegun = false;
  bool WasOutside = false;
  bool HasCalledOut = false;
};

Callers callersIn(const SensitiveCode &Code) {
  Callers Found{Code};
  _Unwind_Backtrace(
      [](_Unwind_Context *Frame, void *Argument) {
        Callers &All = *static_cast<Callers *>(Argument);
        const uint64_t Address = _Unwind_GetIP(Frame);
        int IsInterrupted = 0;
        _Unwind_GetIPInfo(Frame, &IsInterrupted);
        All.HasBegun |= IsInterrupted != 0;
        const bool IsSystem = Address == 0 || isSystemCode(All.Code, Address);
        All.HasCalledOut |= All.WasOutside && IsSystem;
        All.HasCalledOut &= _Unwind_GetRegionStart(Frame) != All.Code.Sort;
        All.WasOutside |= All.HasBegun && !IsSystem;
        if (!IsSystem) {
          All.Beyond += All.HasCalledOut ? 1 : 0;
          All.HasLoader |= holds(All.Code.Loader, Address);
          All.HasDriver |= All.BeginsInDriver = holds(All.Code.Driver, Address);
        }
        return _URC_NO_REASON;
      },
      &Found);
  return Found;
}

} // namespace

void findSensitiveCode() {
  Sensitive = searchObjects();
  // The unwinder's first use allocates.
  callersIn(Sensitive);
}

Whereabouts whereaboutsAt(const ucontext_t &Context) {
  const uint64_t Address = Context.uc_mcontext.gregs[REG_RIP];
  const bool IsWaiting = wasWaiting(Context) || holds(Sensitive.Yield, Address);
  if ((isSystemCode(Sensitive, Address) && !IsWaiting) ||
      holds(Sensitive.Loader, Address))
    return Whereabouts::Unsafe;
  const Callers Found = callersIn(Sensitive);
  if (Found.BeginsInDriver)
    return Whereabouts::DriverThread;
  // The C library may keep a lock while it calls out, as malloc() does to a
  // hook.
  return (Found.Beyond > 1 && !IsWaiting) || Found.HasDriver ||
                 Found.HasLoader || !Holdable::isThread()
             ? Whereabouts::Unsafe
             : Whereabouts::Safe;
}

bool isInVdso(const ucontext_t &Context) {
  return holds(Sensitive.Vdso, Context.uc_mcontext.gregs[REG_RIP]);
}

bool isCalledByDriver() { return callersIn(searchObjects()).HasDriver; }

} // namespace cuint
