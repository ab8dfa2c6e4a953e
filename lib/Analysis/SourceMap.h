// From Clang's locations to a Plan's.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_SOURCEMAP_H
#define INTERRUPTIFY_LIB_ANALYSIS_SOURCEMAP_H

#include "interruptify/Analysis/Plan.h"
#include "interruptify/Frontend/Parse.h"

#include "clang/Basic/SourceManager.h"

namespace interruptify {

class SourceMap {
public:
  /// Enters the user's files and their includes in Result.
  SourceMap(const ParsedPass &Parsed, llvm::StringRef MainName, Plan &Result);

  /// Enters the file in which Where is spelled, if that is a system header.
  void adopt(clang::SourceLocation Where);

  /// Where a macro was used, if Where is inside one.
  Location locate(clang::SourceLocation Where) const;
  /// Where the token is spelled; empty if that is not in a user's file.
  Position spelling(clang::SourceLocation Where) const;
  /// The same, just after the token.
  Position after(clang::SourceLocation Where) const;

private:
  /// The real path of a user's file, or null.
  const std::string *pathOf(clang::FileID File) const;
  SourceFile &enter(clang::FileEntryRef File, const std::string &Name);
  void enterInclusion(const Inclusion &Directive);
  void adopt(clang::FileEntryRef File);
  void link(const Inclusion &Directive, const std::string &Includer,
            bool IsRelative);

  clang::SourceManager &Sources;
  const clang::LangOptions &Language;
  const std::map<llvm::sys::fs::UniqueID, std::string> &Originals;
  const std::vector<Inclusion> &Inclusions;
  Plan &Unit;
  std::map<const clang::FileEntry *, std::string> Paths;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SOURCEMAP_H
