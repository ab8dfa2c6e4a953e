// Counts the threads that the program has started, in its own code or in its
// libraries (see ProgramLibraries.h). The workers of OpenMP are not among them.
#ifndef CUINT_HOST_PROGRAMTHREADS_H
#define CUINT_HOST_PROGRAMTHREADS_H

#include <cstdint>
#include <pthread.h>
#include <vector>

namespace cuint {

using ThreadBody = void *(void *);
using ThreadCreator = int(pthread_t *, const pthread_attr_t *, ThreadBody *,
                          void *);

/// Returns the function that is to replace that Import, or null.
void *wrapperOfThreadCall(const char *Import);
/// Does what that function does, for another replacement of pthread_create.
int createCountedThread(ThreadCreator *Create, pthread_t *Thread,
                        const pthread_attr_t *Attributes, ThreadBody *Body,
                        void *Argument);

/// Gives the calling thread's values that nobody was seen to set to a User.
/// That is an address in a library whose constructor has just run, or
/// NotProgram.
void attributeThreadValues(uint64_t User);
constexpr uint64_t NotProgram = 1;
/// Lists the program's keys that have a value in the calling thread, each
/// followed by that value.
std::vector<uint64_t> programThreadValues(bool WithLibraries);

/// Whether the program may have state in another thread. It may if such a
/// thread is alive, or the caller is in a parallel region of OpenMP. Any thread
/// but CUDA's and MPI's counts if the program has thread-local variables, or a
/// way to start a thread unseen.
bool programRunsOtherThreads(bool HasThreadLocals);

} // namespace cuint

#endif // CUINT_HOST_PROGRAMTHREADS_H
