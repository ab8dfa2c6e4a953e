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

/// What this file remembers of functions is the calling thread's. Call this
/// before the thread works on another AST.
void forgetFunctions();

/// Each variable that Code declares with a value, assigns to or steps, by name.
/// The value is null unless it is simply copied in.
void forEachWrite(
    const clang::Stmt *Code,
    llvm::function_ref<void(const clang::VarDecl &, const clang::Expr *)>
        Visit);

bool isShared(const clang::VarDecl &Variable);

struct Root {
  /// Null for `this`, and for anything that cannot be traced to a variable.
  const clang::VarDecl *Variable = nullptr;
  /// The memory is where Variable points, not Variable itself.
  bool Indirect = false;
  bool IsThis = false;
  /// The way leads through a reference or a pointer that is held in memory, and
  /// so may end anywhere.
  bool Strays = false;
};

/// For an lvalue such as a.b[i], or for the target of a pointer such as &a.b+i.
Root rootOfObject(const clang::Expr &Object);
Root rootOfPointer(const clang::Expr &Pointer);

/// The object that Call invokes a method on, perhaps as a pointer; or null.
const clang::Expr *objectOf(const clang::CallExpr &Call);

/// What a call or a construction gives for the parameters, without the object.
llvm::ArrayRef<const clang::Expr *> argumentsOf(const clang::Stmt &Site);

/// Whether a callee that is given Argument could write to the caller's memory.
bool mayBeWrittenThrough(const clang::Expr *Argument);

/// A function, with what is known from the calls that lead to it.
struct Frame {
  static constexpr unsigned ThisBit = 63;

  const clang::FunctionDecl *Function = nullptr;
  /// A bit for each parameter that refers to the block's private memory.
  uint64_t Private = 0;
  /// It is part of a library operation that is judged as a whole.
  bool Trusted = false;
  /// A bit for each parameter that is an amount above zero, or a computed
  /// real.
  uint64_t Steps = 0;
  /// Shared memory does not count as private, so that waits in it are found.
  bool SharesNothing = false;
};

inline bool operator<(const Frame &A, const Frame &B) {
  return std::tie(A.Function, A.Private, A.Trusted, A.Steps, A.SharesNothing) <
         std::tie(B.Function, B.Private, B.Trusted, B.Steps, B.SharesNothing);
}

/// False for a parameter of another function, such as a lambda can name.
bool hasBit(uint64_t Bits, const clang::ParmVarDecl &Parameter,
            const clang::FunctionDecl &Function);

/// Whether the memory is certainly the thread's or the block's own, or
/// constant.
bool isPrivateToBlock(const Root &Memory, const Frame &Context);

/// Frame::Private for Callee, as Site calls it.
uint64_t privateArguments(const clang::Stmt &Site,
                          const clang::FunctionDecl &Callee,
                          const Frame &Caller);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_ACCESS_H
