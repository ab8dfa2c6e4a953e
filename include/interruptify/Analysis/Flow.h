// Follows the bytes of a local, and pointers to them, through one file's code.
// A number that is read from it counts as set, and is not followed.
#ifndef INTERRUPTIFY_ANALYSIS_FLOW_H
#define INTERRUPTIFY_ANALYSIS_FLOW_H

#include "clang/AST/Decl.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"

namespace interruptify {

/// How far bytes get. Each value is worse than the one before it.
enum class Escape : uint8_t {
  Stays,
  /// To another file's code, or into memory that is not followed.
  OutOfSight,
  /// To CUDA, or into a copy of a whole array, which costs as much as clearing.
  GpuOrCopy,
};

/// Whether Callee is of CUDA, of one of its libraries, or of the code that nvcc
/// and the tool add for launches and lambdas.
bool isOfCuda(const clang::FunctionDecl &Callee);

/// Whether Type is an array, or has one among its members at any depth.
bool holdsArray(clang::QualType Type);

class Flow {
public:
  /// Takes in a definition. All must be added before the first question.
  void add(const clang::FunctionDecl &Function);

  Escape escapeOf(const clang::VarDecl &Local) const;
  bool isInLoop(const clang::VarDecl &Local) const;
  const std::vector<const clang::VarDecl *> &locals() const { return Locals; }

private:
  /// Variables and parameters that hold the bytes or point to them. A method
  /// stands for its `this`.
  using Holders = llvm::SmallVectorImpl<const clang::Decl *>;

  void add(const clang::Stmt *Code, const clang::FunctionDecl &Function,
           bool InLoop);
  Escape follow(const clang::Expr *Use, Holders &Found) const;

  llvm::DenseMap<const clang::Stmt *, const clang::Stmt *> Parents;
  llvm::DenseMap<const clang::Decl *, std::vector<const clang::Expr *>> Uses;
  std::vector<const clang::VarDecl *> Locals;
  llvm::DenseSet<const clang::VarDecl *> InLoops;
};

} // namespace interruptify

#endif // INTERRUPTIFY_ANALYSIS_FLOW_H
