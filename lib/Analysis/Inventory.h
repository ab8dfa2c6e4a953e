// What the user's files of one translation unit declare.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_INVENTORY_H
#define INTERRUPTIFY_LIB_ANALYSIS_INVENTORY_H

#include "Walk.h"

#include "llvm/ADT/SetVector.h"

namespace interruptify {

struct Inventory {
  /// Templates, their instantiations, and plain kernels.
  llvm::SetVector<const clang::FunctionDecl *> Kernels;
  /// The system headers' plain kernels and instantiations.
  llvm::SetVector<const clang::FunctionDecl *> LibraryKernels;
  /// All functions with a body, and lambdas, of either side.
  std::vector<const clang::FunctionDecl *> Defined;
  std::vector<const clang::CUDAKernelCallExpr *> Launches;
  /// Device functions that the initialisers of global variables name.
  std::vector<const clang::FunctionDecl *> InTables;
  std::vector<const clang::CXXMethodDecl *> Virtual;
  /// The names of functions with a declaration that Clang gave up on.
  llvm::DenseSet<clang::DeclarationName> Broken;
  uint64_t ConstantBytes = 0;
};

Inventory takeInventory(clang::ASTContext &Context);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_INVENTORY_H
