#ifndef INTERRUPTIFY_TOOL_COMMANDLINE_H
#define INTERRUPTIFY_TOOL_COMMANDLINE_H

#include "interruptify/Analysis/Analyse.h"

namespace interruptify {

enum class Action : uint8_t {
  Help,
  Version,
  PrintFlags,
  WrapNvcc,
  WrapHostCompiler,
  Check,
  RewriteOne,
  RewriteTree,
};

struct Request {
  Action What = Action::Help;
  Strings Files;
  /// The compiler to stand in for, with its arguments; or the flags after "--".
  Strings Compiler;
  /// The value of -p.
  std::string Database;
  /// A file ("-" is standard output) or a directory.
  std::string Output;
  Choices Chosen;
  EditRange Range = EditRange::OwnKernels;
  bool Json = false;
  bool CompileFlags = false;
  bool LinkFlags = false;
};

llvm::Expected<Request> parseCommandLine(llvm::ArrayRef<const char *> Words);

llvm::StringRef helpText();

} // namespace interruptify

#endif // INTERRUPTIFY_TOOL_COMMANDLINE_H
