#include "api/Api.h"

namespace cuint {
extern const bool ProgramGuardsOutput;
const bool ProgramGuardsOutput = true;
} // namespace cuint

// NOLINTNEXTLINE(readability-identifier-naming): as in the header
int cuint_is_catching_up() {
  bool Result = false;
  cuint::withCheckpoints([&](cuint::Job &TheJob) {
    TheJob.session().Files.noteSkippedOutput();
    Result = TheJob.session().State.phase() == cuint::Phase::CatchingUp;
  });
  return Result ? 1 : 0;
}
