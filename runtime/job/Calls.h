// The kinds of call that take more steps than Job::run() has.
#ifndef CUINT_JOB_CALLS_H
#define CUINT_JOB_CALLS_H

#include "job/Job.h"

namespace cuint {

/// Decides how a launch runs: free, supervised while the program goes on, or as
/// a redo. Site may be null.
cudaError_t launch(Job &TheJob, const LaunchCall &Request,
                   const LaunchSite *Site) CUINT_LOCKED;

/// Makes a copy or a fill.
cudaError_t transfer(Job &TheJob, const Transfer &Shape, Timing When,
                     CUstream Stream, const RealCall &Real) CUINT_LOCKED;

/// The first mark checks the set-up and may jump, and later ones become places
/// that a rerun can jump to. Returns true if the run has jumped.
bool passMark(Job &TheJob, const MarkSite &Site) CUINT_LOCKED;

} // namespace cuint

#endif // CUINT_JOB_CALLS_H
