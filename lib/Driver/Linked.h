// Looks at what a link has made.
#ifndef INTERRUPTIFY_LIB_DRIVER_LINKED_H
#define INTERRUPTIFY_LIB_DRIVER_LINKED_H

#include "interruptify/Driver/Notice.h"

namespace interruptify {

/// Warns if the file has kernels, and none of them has been through the tool.
void warnIfNothingIsRewritten(llvm::StringRef Path, WarningSink Warn);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_DRIVER_LINKED_H
