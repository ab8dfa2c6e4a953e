#include "intercept/StartUp.h"

#include "host/ProgramThreads.h"
#include "intercept/HostCall.h"
#include "support/Clock.h"

#include <cstring>

namespace cuint {
namespace {

void (*Observer)(void *, bool) = nullptr;

} // namespace

// A program without CUDA links this file alone, and has no Observer.
// NOLINTNEXTLINE(readability-redundant-declaration): this makes it weak
__attribute__((weak)) void attributeThreadValues(uint64_t User);

extern const bool WrapsDlopen asm("cuint_wraps_dlopen");
const bool WrapsDlopen = true;

void watchLoader(void (*Loaded)(void *Library, bool IsDriver)) {
  Observer = Loaded;
}

CUINT_WRAP_HOST(void *, dlopen, "dlopen", (const char *Path, int Flags)) {
  const bool IsWatched = Path && Observer && OutsideProgram::depth() == 0;
  if (IsWatched)
    attributeThreadValues(NotProgram);
  void *const Library = real::dlopen(Path, Flags);
  if (Library && IsWatched) {
    const OutsideProgram Scope;
    Observer(Library, std::strstr(Path, "libcuda.so") ||
                          std::strstr(Path, "libcudart.so"));
  }
  return Library;
}

} // namespace cuint
