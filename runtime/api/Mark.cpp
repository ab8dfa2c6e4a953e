#include "api/Api.h"
#include "job/Calls.h"

namespace cuint {

extern const bool ProgramHasMarks;
const bool ProgramHasMarks = true;

static int mark(const MarkSite &Site) {
  bool Jumped = false;
  changeCheckpoints("cuint_mark", [&](Job &TheJob) CUINT_LOCKED {
    Jumped = passMark(TheJob, Site);
  });
  return Jumped ? 1 : 0;
}

} // namespace cuint

// NOLINTBEGIN(readability-identifier-naming): as in the header

int cuint_mark_at(const char *file, unsigned line) {
  return cuint::mark({file ? file : "", line});
}

int cuint_mark_with(const cuint_local *locals, const void *callers,
                    char *entered, const char *file, unsigned line) {
  return cuint::mark({file ? file : "", line, locals, callers, entered});
}

// NOLINTEND(readability-identifier-naming)
