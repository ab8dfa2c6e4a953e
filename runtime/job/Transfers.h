// Takes a copy or a fill through the job's strategy.
#ifndef CUINT_JOB_TRANSFERS_H
#define CUINT_JOB_TRANSFERS_H

#include "job/Job.h"

namespace cuint {

cudaError_t transfer(Job &TheJob, const Transfer &Shape, Timing When,
                     CUstream Stream, const RealCall &Real) CUINT_LOCKED;

} // namespace cuint

#endif // CUINT_JOB_TRANSFERS_H
