#include "api/Api.h"
#include "job/Calls.h"

namespace cuint {

extern const bool ProgramHasMarks;
const bool ProgramHasMarks = true;

} // namespace cuint

// NOLINTNEXTLINE(readability-identifier-naming): as in the header
int cuint_mark_at(const char *file, unsigned line) {
  bool Jumped = false;
  const void *const Frame = __builtin_frame_address(0);
  cuint::changeCheckpoints(__func__, [&](cuint::Job &TheJob) CUINT_LOCKED {
    Jumped = passMark(TheJob, file ? file : "", line, Frame);
  });
  return Jumped ? 1 : 0;
}
