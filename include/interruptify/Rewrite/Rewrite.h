// From settled Plans to edited text.
#ifndef INTERRUPTIFY_REWRITE_REWRITE_H
#define INTERRUPTIFY_REWRITE_REWRITE_H

#include "interruptify/Analysis/Plan.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace interruptify {

/// The main file alone, for a Plan that was settled without headers.
llvm::Expected<std::string> rewriteMainFile(const Plan &Unit);

/// Has a header for each name of a system header that is copied, which leads
/// the main file to the copy, and any other source to the original.
constexpr const char *ForwardingDirectory = "_system";

struct Tree {
  /// Text by relative path. The files include each other by such paths, so
  /// they compile anywhere with the flags of the originals.
  std::map<std::string, std::string> Files;
  /// The relative path of each Plan's main file.
  std::vector<std::string> MainFiles;
  /// If so, ForwardingDirectory must come first on the search path.
  bool HasForwarders = false;
};

/// The main files, the headers that need edits, and the headers that must move
/// with them: those that include a copy, and those found beside one.
llvm::Expected<Tree> rewriteTree(llvm::ArrayRef<Plan> Units);

/// Writes all files or, if it cannot prepare one of them, none. Refuses to
/// replace any of the Plans' own files.
llvm::Error writeFiles(const std::map<std::string, std::string> &TextByPath,
                       llvm::StringRef Directory, llvm::ArrayRef<Plan> Units);

} // namespace interruptify

#endif // INTERRUPTIFY_REWRITE_REWRITE_H
