// Decides how a launch runs: free, supervised while the program goes on, or as
// a redo.
#ifndef CUINT_JOB_LAUNCHES_H
#define CUINT_JOB_LAUNCHES_H

#include "job/Job.h"

namespace cuint {

/// Site may be null.
cudaError_t launch(Job &TheJob, const LaunchCall &Request,
                   const LaunchSite *Site) CUINT_LOCKED;

} // namespace cuint

#endif // CUINT_JOB_LAUNCHES_H
