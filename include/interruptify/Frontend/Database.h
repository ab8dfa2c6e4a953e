// The nvcc commands in a compile_commands.json.
#ifndef INTERRUPTIFY_FRONTEND_DATABASE_H
#define INTERRUPTIFY_FRONTEND_DATABASE_H

#include "interruptify/Frontend/NvccCommand.h"

namespace interruptify {

struct DatabaseEntry {
  /// Absolute.
  std::string File;
  std::string Directory;
  /// From nvcc on, without launchers.
  Strings Command;
};

/// Path is the file or its directory. Other compilers' entries are left out.
llvm::Expected<std::vector<DatabaseEntry>> readDatabase(llvm::StringRef Path);

/// The result has the entry's file as its one source, or none if the command
/// does not compile it as CUDA. This changes the working directory for a while,
/// so no other thread may be at work.
llvm::Expected<NvccCommand> queryNvccForEntry(const DatabaseEntry &Entry);

} // namespace interruptify

#endif // INTERRUPTIFY_FRONTEND_DATABASE_H
