// What happens at a mark: the first one checks the set-up and may jump, and
// later ones become places that a rerun can jump to.
#ifndef CUINT_JOB_MARKS_H
#define CUINT_JOB_MARKS_H

#include "job/Job.h"

namespace cuint {

/// Frame is that of the function that the program has called. Returns true if
/// the run has jumped.
bool passMark(Job &TheJob, const char *File, unsigned Line,
              const void *Frame) CUINT_LOCKED;

} // namespace cuint

#endif // CUINT_JOB_MARKS_H
