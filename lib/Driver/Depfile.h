#ifndef INTERRUPTIFY_LIB_DRIVER_DEPFILE_H
#define INTERRUPTIFY_LIB_DRIVER_DEPFILE_H

#include "llvm/Support/Error.h"

namespace interruptify {

/// Takes the temporary copies, whose paths contain Marker, out of a depfile
/// that nvcc wrote. Their #line directives have already put the originals in.
llvm::Error dropCopiesFromDepfile(const std::string &Path,
                                  llvm::StringRef Marker);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_DRIVER_DEPFILE_H
