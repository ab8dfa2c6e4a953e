// What the files of the C API share. CatchUp.cpp, Mark.cpp and Steer.cpp are
// archive members of their own, so that the runtime can tell at start-up
// whether the program uses them.
#ifndef CUINT_API_API_H
#define CUINT_API_API_H

#include "cuint/cuint.h"
#include "job/Job.h"

namespace cuint {

/// Runs Action on the job, if there is one that keeps checkpoints.
template <typename Callable> void withCheckpoints(Callable Action) {
  const OutsideProgram Scope;
  if (Job *const TheJob = Job::evenInCallback();
      TheJob && TheJob->session().Directory.isSet())
    Action(*TheJob);
}

/// Does the same with the job's mutex, for a call that changes what checkpoints
/// hold. Ends the process if the call would be lost on the job, since
/// checkpoints would then lack something.
void changeCheckpoints(const char *Function,
                       const std::function<void(Job &)> &Action);

} // namespace cuint

#endif // CUINT_API_API_H
