// Which of a kernel's branches and loops all of a block's threads take alike.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_UNIFORMITY_H
#define INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_UNIFORMITY_H

#include "Toolbox.h"

namespace interruptify {

/// Of one instance of a kernel. Threads that have returned do not count.
class Uniformity {
public:
  /// With TrustsLoads, threads that load from one address get one value. That
  /// holds where a barrier depends on it, or the kernel would be wrong already.
  Uniformity(const clang::FunctionDecl &Kernel, Toolbox &Tools,
             const Entrance &Given, bool TrustsLoads);

  /// For an if or a loop.
  bool isUniform(const clang::Stmt &Control) const {
    return !Uneven.contains(&Control) && !Left.contains(&Control);
  }
  /// For an argument of a long call, or its object, with what it leads to.
  bool isUniformArgument(const clang::Expr &Argument) const {
    return !VaryingArguments.contains(&Argument);
  }
  /// Barriers that perhaps only some threads reach.
  llvm::ArrayRef<clang::SourceLocation> doubtfulBarriers() const {
    return Doubtful.getArrayRef();
  }

private:
  struct Place {
    bool IsDivergent = false;
    /// Only what runs once, and always, can make a variable uniform again.
    bool IsAtTop = true;
    const clang::Stmt *Outermost = nullptr;
    const clang::Stmt *OwnsBreak = nullptr;
    /// Set by a continue that only some threads take.
    bool *SomeSkipped = nullptr;
  };

  bool varies(const clang::Stmt *Value);
  /// Gives whether Code varies.
  bool evaluate(const clang::Stmt *Code, const Place &Here);
  void noteArguments(const clang::Stmt &Code);
  void walkLoop(const clang::Stmt &Whole, Place Here);
  void walk(const clang::Stmt *Code, Place Here);

  const clang::FunctionDecl &Function;
  SyncEffectFinder &Finder;
  UseFinder &Touches;
  LongCalls &Calls;
  bool LoadsAgree;
  bool ObjectVaries;
  llvm::SmallPtrSet<const clang::Expr *, 4> VaryingArguments;
  llvm::SmallPtrSet<const clang::VarDecl *, 16> Escaped;
  llvm::SmallPtrSet<const clang::VarDecl *, 16> Varying;
  llvm::SmallPtrSet<const clang::Stmt *, 8> Uneven;
  /// Outermost loops in which some threads return.
  llvm::SmallPtrSet<const clang::Stmt *, 2> Left;
  llvm::SetVector<clang::SourceLocation> Doubtful;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_UNIFORMITY_H
