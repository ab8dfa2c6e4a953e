// The program's calls of a shared MPI library.
#ifndef CUINT_INTERCEPT_MPI_H
#define CUINT_INTERCEPT_MPI_H

namespace cuint {

/// Has the job see them from now on, if it knows that MPI.
void interceptMpi();
bool willSeeMpiInit();

} // namespace cuint

#endif // CUINT_INTERCEPT_MPI_H
