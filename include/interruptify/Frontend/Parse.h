// Reads a CUDA source with Clang, the way that one of nvcc's passes would.
#ifndef INTERRUPTIFY_FRONTEND_PARSE_H
#define INTERRUPTIFY_FRONTEND_PARSE_H

#include "interruptify/Frontend/NvccCommand.h"
#include "interruptify/Frontend/Places.h"

#include "clang/Basic/FileEntry.h"
#include "clang/Basic/SourceLocation.h"
#include "llvm/ADT/DenseMap.h"

#include <map>
#include <memory>
#include <set>

namespace clang {
class ASTContext;
class SourceManager;
} // namespace clang

namespace interruptify {

/// Where the tool's own files are.
struct Installation {
  /// Holds cuint/kernel.cuh.
  std::string IncludeDirectory;
  /// Holds libcuint.a.
  std::string LibraryDirectory;
  /// A real path.
  std::string ClangResourceDirectory;
};

/// Each of nvcc's lambda traits is, in the AST, a call of this function.
constexpr llvm::StringLiteral LambdaTraitName = "__cuint_lambda_trait";

struct ParseError {
  clang::SourceLocation Where;
  std::string Message;
  /// Outside functions, the word at Where. It may name a declaration that is
  /// now missing from the AST.
  std::string Word;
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

/// The start of a kernel's definition, as the tokens show it.
struct KernelHead {
  std::string Name;
  clang::SourceLocation Where;
  clang::SourceLocation Brace;
};

/// Which other passes may read code outside the toolkit differently.
enum class Variation : uint8_t { None, BySide, ByArchitecture };

/// Ways round code that only nvcc accepts, which take a parse to discover.
struct Repairs;

struct ParsedPass {
  clang::ASTContext *Context = nullptr;
  /// Clang carries on after these, but may have dropped code from the AST.
  std::vector<ParseError> Errors;
  std::vector<Inclusion> Inclusions;
  /// Every '{' that the parser met, after macro expansion.
  std::vector<clang::SourceLocation> Braces;
  /// The uses of macros that turn a '{' into part of a string.
  std::vector<clang::SourceLocation> QuotedBraces;
  /// Those in the user's files, also where an error kept them out of the AST.
  std::vector<KernelHead> KernelHeads;
  /// The tokens outside system headers.
  Transcript Text;
  /// For each of those tokens, the index of its place in Text.
  llvm::DenseMap<clang::SourceLocation, unsigned> PlaceOfToken;
  /// For each place in Text, its first token.
  std::vector<clang::SourceLocation> FirstTokens;
  /// The files that are system headers, at least in part, as Text names them.
  std::set<std::string> SystemFiles;
  Variation Varies = Variation::None;
  std::shared_ptr<const Repairs> Learned;
  /// The true text of files that Clang was shown with other spellings.
  const std::map<llvm::sys::fs::UniqueID, std::string> *Originals = nullptr;
  /// Real paths. Functions declared here without a body are intrinsics.
  Strings ToolkitDirectories;
};

/// Whether Where is in the CUDA toolkit's or Clang's headers.
bool isInToolkit(clang::SourceLocation Where,
                 const clang::SourceManager &Sources, const ParsedPass &Parsed);

/// Calls Use while the AST exists. Fails if the file cannot be read to its end,
/// for want of a header, say. Threads may call this at the same time. Known may
/// be null, or what another pass over Source has learned.
llvm::Error parse(const Installation &Home, const NvccCommand &Command,
                  const CudaSource &Source, const Pass &Reading,
                  const Repairs *Known,
                  llvm::function_ref<void(const ParsedPass &)> Use);

} // namespace interruptify

#endif // INTERRUPTIFY_FRONTEND_PARSE_H
