// Which variable, and which kind of memory, an expression touches.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_ACCESS_H
#define INTERRUPTIFY_LIB_ANALYSIS_ACCESS_H

#include "Walk.h"

namespace interruptify {

/// The lvalue that Part loads, or null.
const clang::Expr *loadedBy(const clang::Stmt &Part);

/// The variable that Part is the name of, or null. A structured binding stands
/// for the whole object.
const clang::VarDecl *variableNamedBy(const clang::Stmt &Part);

/// Whether Function does anything with Variable but read it.
bool isModified(const clang::VarDecl &Variable,
                const clang::FunctionDecl &Function);

struct Root {
  /// Null for `this`, and for anything that cannot be traced to a variable.
  const clang::VarDecl *Variable = nullptr;
  /// The memory is where Variable points, not Variable itself.
  bool Indirect = false;
};

/// For an lvalue such as a.b[i], or for the target of a pointer such as &a.b+i.
Root rootOfObject(const clang::Expr &Object);
Root rootOfPointer(const clang::Expr &Pointer);

/// Whether the memory is certainly the thread's or the block's own, or
/// constant.
bool isPrivateToBlock(const Root &Memory, const clang::FunctionDecl &Function);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_ACCESS_H
