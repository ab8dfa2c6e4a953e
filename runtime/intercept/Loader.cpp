#include "intercept/StartUp.h"

#include "host/ProgramThreads.h"
#include "intercept/HostCall.h"
#include "support/Clock.h"

namespace cuint {
namespace {

void (*Observer)(void *, const char *) = nullptr;

} // namespace

// A program without CUDA links this file alone, and has no Observer. It would
// be taken for a user of the GPU if the names of CUDA's libraries stood here.
// NOLINTNEXTLINE(readability-redundant-declaration): this makes it weak
__attribute__((weak)) void attributeThreadValues(uint64_t User);

extern const bool WrapsDlopen asm("cuint_wraps_dlopen");
const bool WrapsDlopen = true;

void watchLoader(void (*Loaded)(void *Library, const char *Path)) {
  Observer = Loaded;
}

CUINT_WRAP_HOST(void *, dlopen, "dlopen", (const char *Path, int Flags)) {
  const bool IsWatched = Path && Observer && OutsideProgram::depth() == 0;
  if (IsWatched)
    attributeThreadValues(NotProgram);
  void *const Library = real::dlopen(Path, Flags);
  if (Library && IsWatched) {
    const OutsideProgram Scope;
    Observer(Library, Path);
  }
  return Library;
}

} // namespace cuint
