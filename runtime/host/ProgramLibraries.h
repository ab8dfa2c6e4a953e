// The shared libraries whose state is part of the program's own, such as that
// of a random generator or of a model.
#ifndef CUINT_HOST_PROGRAMLIBRARIES_H
#define CUINT_HOST_PROGRAMLIBRARIES_H

#include <link.h>
#include <vector>

namespace cuint {

/// Lists those that the program calls itself. It leaves out the runtimes of
/// languages, CUDA and MPI, and the usual libraries for output and arithmetic,
/// whose variables change without changing any result.
std::vector<dl_phdr_info> programLibraries();

} // namespace cuint

#endif // CUINT_HOST_PROGRAMLIBRARIES_H
