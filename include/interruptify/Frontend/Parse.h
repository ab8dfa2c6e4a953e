// Reads a CUDA source with Clang, the way that one of nvcc's passes would.
#ifndef INTERRUPTIFY_FRONTEND_PARSE_H
#define INTERRUPTIFY_FRONTEND_PARSE_H

#include "interruptify/Frontend/NvccCommand.h"

#include "clang/Basic/FileEntry.h"
#include "clang/Basic/SourceLocation.h"

namespace clang {
class ASTContext;
} // namespace clang

namespace interruptify {

/// Where the tool's own files are.
struct Installation {
  /// Holds cuint/kernel.cuh.
  std::string IncludeDirectory;
  /// Holds libcuint.a.
  std::string LibraryDirectory;
  std::string ClangResourceDirectory;
};

struct ParseError {
  clang::SourceLocation Where;
  std::string Message;
};

struct Inclusion {
  clang::SourceLocation Directive;
  /// The name with its quotes or brackets, or the macro that gives it.
  clang::CharSourceRange NameRange;
  std::string Written;
  bool Angled;
  bool IsIncludeNext;
  /// It is a __has_include.
  bool OnlyAsks;
  std::string SearchPath;
  clang::FileEntryRef Target;
  bool TargetIsSystem;
};

struct ParsedPass {
  clang::ASTContext *Context = nullptr;
  /// Clang carries on after these, but may have dropped code from the AST.
  std::vector<ParseError> Errors;
  std::vector<Inclusion> Inclusions;
  /// Every '{' that the parser met, after macro expansion.
  std::vector<clang::SourceLocation> Braces;
  /// The uses of macros that turn a '{' into part of a string.
  std::vector<clang::SourceLocation> QuotedBraces;
  /// Real paths. Functions declared here without a body are intrinsics.
  Strings ToolkitDirectories;
};

/// Calls Use while the AST exists. Fails if the file cannot be read to its end,
/// for want of a header, say. Threads may call this at the same time.
llvm::Error parse(const Installation &Home, const NvccCommand &Command,
                  const CudaSource &Source, const Pass &Reading,
                  llvm::function_ref<void(const ParsedPass &)> Use);

} // namespace interruptify

#endif // INTERRUPTIFY_FRONTEND_PARSE_H
