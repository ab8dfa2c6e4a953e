// The messages that are about a file or a command, and not about one kernel.
#ifndef INTERRUPTIFY_DRIVER_NOTICE_H
#define INTERRUPTIFY_DRIVER_NOTICE_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/ADT/Twine.h"

namespace interruptify {

enum class Notice : uint8_t {
  Usage,
  BadInput,
  NotCuda,
  BadDatabase,
  CompilerFailed,
  CannotAnalyse,
  CannotWrite,
  NoKernels,
  UnusedName,
  NoSafepoint,
  UnnamedState,
  UnprotectedFile,
};

/// Stable; shared by the message, the tests and docs/diagnostics.md.
llvm::StringRef nameOf(Notice Kind);

using WarningSink = llvm::function_ref<void(Notice, const llvm::Twine &)>;

} // namespace interruptify

#endif // INTERRUPTIFY_DRIVER_NOTICE_H
