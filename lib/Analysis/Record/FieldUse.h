// Which fields of a struct argument some code can observe. Programs pass
// structs with fields that they never set, and a rerun must not take that
// garbage for other input; but every field that can affect a result must count.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_RECORD_FIELDUSE_H
#define INTERRUPTIFY_LIB_ANALYSIS_RECORD_FIELDUSE_H

#include "../Walk.h"

namespace interruptify {

class FieldUse {
public:
  FieldUse() = default;
  /// For Function's own code.
  explicit FieldUse(const clang::FunctionDecl &Function);

  void merge(const FieldUse &Other);
  /// For code that is only partly seen.
  void assumeEverything() { Everything = true; }

  /// Whether the code mentions a parameter or a field.
  bool names(const clang::ValueDecl &Named) const {
    return Everything || Names.contains(&Named);
  }
  /// The same for the code that has been seen.
  bool isSeenToName(const clang::ValueDecl &Named) const {
    return Names.contains(&Named);
  }
  /// Whether it can get at Class's bytes without naming its fields, or stores
  /// them where they outlast the block.
  bool exposes(const clang::RecordDecl &Class) const {
    return Everything || Exposed.contains(Class.getCanonicalDecl());
  }

private:
  void expose(clang::QualType Type);
  void expose(const clang::RecordDecl &Class);
  void noteName(const clang::ValueDecl &Named);
  void noteCall(const clang::CallExpr &Call);

  llvm::SmallPtrSet<const clang::ValueDecl *, 16> Names;
  llvm::SmallPtrSet<const clang::Decl *, 8> Exposed;
  bool Everything = false;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_RECORD_FIELDUSE_H
