// The linker redirects calls by name, so a function that a later toolkit adds
// to the CUDA runtime is called unseen.
#ifndef CUINT_CUDA_UNKNOWNCALLS_H
#define CUINT_CUDA_UNKNOWNCALLS_H

#include <string>

namespace cuint {

/// Says how the executable or library with this copy of the runtime can call a
/// function of the CUDA runtime that the tables lack, and returns "" if it
/// cannot. For a static CUDA runtime, that is known only once CUDA has started.
std::string unknownCudaCalls();

} // namespace cuint

#endif // CUINT_CUDA_UNKNOWNCALLS_H
