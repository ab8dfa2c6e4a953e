// Which CUDA toolkits the runtime can work with.
#ifndef INTERRUPTIFY_DRIVER_TOOLKIT_H
#define INTERRUPTIFY_DRIVER_TOOLKIT_H

#include "interruptify/Frontend/NvccCommand.h"

namespace interruptify {

/// Fails if Command compiles CUDA sources with a toolkit that is too old.
llvm::Error checkToolkit(const NvccCommand &Command);

} // namespace interruptify

#endif // INTERRUPTIFY_DRIVER_TOOLKIT_H
