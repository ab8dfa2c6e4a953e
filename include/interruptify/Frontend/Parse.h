// Reads a CUDA source with Clang, the way that one of nvcc's passes would.
//
// nvcc --dryrun gives the flags of the host pass and of each architecture's.
// The newest architecture is read first. The others follow, side by side, only
// if code outside the toolkit uses __CUDA_ARCH__ or a macro that depends on it,
// or if Clang met an error.
//
// Clang is brought to accept nvcc's dialect in three ways, none of which
// reaches the output:
//
// - a preamble declares what nvcc has built in;
// - some words are shown to Clang in another spelling of the same length, such
//   as <<<  for << <, so that offsets hold for the original;
// - an error that has a known repair, such as declarations that differ in
//   __device__, leads to another parse.
//
// After any other error Clang may have dropped code, so a kernel that can reach
// the place is left alone. Definitions are also counted among the tokens, so
// that one which is missing from the AST is still reported.
//
// Clang and nvcc can still choose different code without any error, as through
// a compiler's macro. So nvcc also compiles the file to PTX with a line table,
// and a kernel in which it has code that the analysis has not reached is left
// alone.
//
// Of the code that nvcc accepts, Clang is known to stumble on variable-length
// arrays with initialisers, structured bindings of threadIdx, and passing that
// to a function overloaded for both uint3 and dim3. It has a stack of 1 GiB,
// which holds brackets that nest 60,000 deep and templates that nest 10,000
// deep.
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
bool isInCppLibrary(clang::SourceLocation Where,
                    const clang::SourceManager &Sources);

/// Calls Use while the AST exists. Fails if the file cannot be read to its end,
/// for want of a header, say. Threads may call this at the same time. Known may
/// be null, or what another pass over Source has learned.
llvm::Error parse(const Installation &Home, const NvccCommand &Command,
                  const CudaSource &Source, const Pass &Reading,
                  const Repairs *Known,
                  llvm::function_ref<void(const ParsedPass &)> Use);

} // namespace interruptify

#endif // INTERRUPTIFY_FRONTEND_PARSE_H
