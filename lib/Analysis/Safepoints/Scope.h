// Follows a resumed thread on its way to its position: which variables it has
// got right by running pure code again, and which must come from its frame.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_SCOPE_H
#define INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_SCOPE_H

#include "Outline.h"
#include "Toolbox.h"

namespace interruptify {

/// One declaration, in each instance.
struct Local {
  llvm::SmallVector<const clang::VarDecl *, 2> Each;
  /// What the whole kernel does with it.
  Use Overall;
  /// The parts that do not have their first run's value. For a reference to
  /// something else, that is its address.
  Parts Stale;
  bool IsHidden = false;
};

/// Keyed by where a variable is declared, which all instances share.
using UsesByPlace = std::map<clang::SourceLocation, Use>;

class Scope {
public:
  Scope(Toolbox &Shared, const Twins &Bodies, const Entrance &Given);

  UsesByPlace usesIn(const Twins &Code) const;
  /// Whether running Code again would do just what it did the first time.
  bool canRepeat(const Twins &Code) const;
  void repeat(const Twins &Code);
  void passOver(const Twins &Code);

  void hide(llvm::StringRef Name);
  void declare(llvm::ArrayRef<const clang::VarDecl *> Each, bool IsRepeated);
  /// In the order of their declarations.
  const std::vector<Local> &locals() const { return Locals; }
  /// Makes those variables right that Test holds for.
  void restore(llvm::function_ref<bool(const Local &)> Test);

private:
  Toolbox *Tools;
  std::shared_ptr<const UsesByPlace> Overall;
  std::vector<Local> Locals;
};

inline clang::SourceLocation placeOf(const Local &Variable) {
  return Variable.Each.front()->getLocation();
}

/// For a message.
std::string describe(const clang::VarDecl &Variable);

/// The parts of Variable that code with those uses may change.
Parts changesTo(const Local &Variable, const UsesByPlace &Uses);
/// Leaves out of Which the fields that the kernel never reads.
Parts everRead(const Local &Variable, const Parts &Which);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_SCOPE_H
