#ifndef INTERRUPTIFY_LIB_DRIVER_INPUTS_H
#define INTERRUPTIFY_LIB_DRIVER_INPUTS_H

#include "interruptify/Frontend/Process.h"

namespace interruptify {

/// Makes an nvcc command read Copy in place of Source. An options file that
/// names Source is copied too, to a name that begins with Directory.
llvm::Error replaceInput(Strings &Command, llvm::StringRef Source,
                         llvm::StringRef Copy, llvm::StringRef Directory);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_DRIVER_INPUTS_H
