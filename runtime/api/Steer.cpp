#include "api/Api.h"

namespace cuint {

extern const bool ProgramSteersKernels;
const bool ProgramSteersKernels = true;

static BlockCount steer(Steer Question) {
  const OutsideProgram Scope;
  Job *const TheJob = Job::active();
  return TheJob ? TheJob->steer(Question) : BlockCount{};
}

} // namespace cuint

int cuint_cancel_kernel() {
  return cuint::steer(cuint::Steer::Cancel).Total != 0 ? 1 : 0;
}

double cuint_progress() {
  const auto [Started, Total] = cuint::steer(cuint::Steer::Report);
  return Total == 0 ? -1
                    : static_cast<double>(Started) / static_cast<double>(Total);
}
