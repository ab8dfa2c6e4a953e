// Stands in for g++ and the like, in builds that link without nvcc.
#ifndef INTERRUPTIFY_DRIVER_HOSTWRAPPER_H
#define INTERRUPTIFY_DRIVER_HOSTWRAPPER_H

#include "interruptify/Driver/Notice.h"
#include "interruptify/Frontend/Parse.h"

namespace interruptify {

/// Whether Program has the name of a compiler that takes GCC's options.
bool namesHostCompiler(llvm::StringRef Program);

/// Runs Command, with the runtime if it links. Returns the exit status.
llvm::Expected<int> wrapHostCompiler(const Installation &Home, Strings Command,
                                     WarningSink Warn);

} // namespace interruptify

#endif // INTERRUPTIFY_DRIVER_HOSTWRAPPER_H
