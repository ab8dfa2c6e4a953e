// One view of the atomic functions, nvcc's atomic built-ins, and libcu++'s
// atomics, barriers, latches and semaphores.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_VERDICT_ATOMICS_H
#define INTERRUPTIFY_LIB_ANALYSIS_VERDICT_ATOMICS_H

#include "../Access.h"

namespace interruptify {

/// Memory, given by a pointer to it or as an lvalue.
struct Place {
  const clang::Expr *Value = nullptr;
  bool IsPointer = false;
};

Root rootOf(const Place &Memory);
/// Whether both are written alike, casts aside.
bool isSamePlace(Place A, Place B, const clang::ASTContext &Context);

struct AtomicAccess {
  enum Operation : uint8_t {
    /// Tells the caller nothing.
    Store,
    Load,
    Add,
    Subtract,
    CompareAndSwap,
    /// Changes the value in another way, and tells the old one.
    Update,
    Wait,
  };

  Operation Does = Update;
  /// Value is null if it is not known.
  Place Memory;
  /// The arguments after the memory.
  llvm::ArrayRef<const clang::Expr *> Operands;
  /// It writes what it saw into an operand, as compare_exchange does.
  bool SetsOperand = false;
  /// Its operand is a limit and not an amount, as in atomicInc.
  bool Wraps = false;
};

/// None for anything else, and for a barrier or the like of block scope.
std::optional<AtomicAccess> asAtomic(const clang::Stmt &Part);

/// Whether Part calls libcu++ on such an object, of any scope. What the library
/// does to carry that out is of no interest.
bool callsSynchronisationLibrary(const clang::Stmt &Part);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_VERDICT_ATOMICS_H
