// Child processes. Arguments never pass through a shell.
#ifndef INTERRUPTIFY_FRONTEND_PROCESS_H
#define INTERRUPTIFY_FRONTEND_PROCESS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace interruptify {

using Strings = std::vector<std::string>;

enum class Capture : uint8_t { Nothing, Errors, Everything };

struct ProcessResult {
  /// 1 if a signal ended it.
  int Status = 0;
  std::string Output;
};

/// Splits Text as a shell would, expanding nothing.
Strings splitWords(llvm::StringRef Text);

/// Path as seen from the working directory. Each ".." stays, since it may
/// follow a symbolic link.
std::string fullPath(llvm::StringRef Path);

/// Command[0] is looked up on PATH. Fails only if it cannot be started.
llvm::Expected<ProcessResult> runProcess(llvm::ArrayRef<std::string> Command,
                                         Capture What);

/// The same with nothing captured.
llvm::Expected<int> runForStatus(llvm::ArrayRef<std::string> Command);

/// Returns the word after a command's -o, or "".
std::string outputOf(llvm::ArrayRef<std::string> Command);

} // namespace interruptify

#endif // INTERRUPTIFY_FRONTEND_PROCESS_H
