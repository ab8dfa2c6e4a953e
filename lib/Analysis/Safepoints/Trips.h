// How a loop counts, and how long its trips take.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_TRIPS_H
#define INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_TRIPS_H

#include "../Verdict/Influence.h"

namespace interruptify {

/// A loop whose condition compares a variable that each trip steps, and that
/// it does not otherwise assign to.
struct Counting {
  const clang::VarDecl *Index;
  const clang::BinaryOperator *Test;
  /// Null for 1.
  const clang::Expr *Step;
  /// The index is multiplied, divided or shifted.
  bool Scales;
  bool Rises = true;
  /// The for's last clause, or a statement of the body.
  const clang::Stmt *Stepper = nullptr;
};

std::optional<Counting> countingOf(const clang::Stmt &Loop);

/// The parameters that a call gives constant values.
using Constants = llvm::DenseMap<const clang::VarDecl *, int64_t>;

/// Returns those of Callee at a call in a function that has the Known ones.
Constants constantsAt(const clang::Stmt &Call,
                      const clang::FunctionDecl &Callee,
                      const Constants &Known);

/// At most how many trips the loop's header shows it to make, if it does. This
/// is an estimate, on which no result depends.
std::optional<uint64_t> tripsOf(const clang::Stmt &Loop,
                                const clang::ASTContext &Context,
                                const Constants &Known = Constants());

/// A cost that is not worth a safepoint.
constexpr uint64_t LittleWork = 1 << 20;

class CostFinder {
public:
  explicit CostFinder(const clang::ASTContext &Tree,
                      Constants Parameters = Constants())
      : Context(Tree), Given(std::move(Parameters)) {}

  /// Roughly, in instructions. None if Code has a loop of unknown length.
  std::optional<uint64_t> of(const clang::Stmt *Code);
  /// Whether a loop is over too soon to be worth a safepoint.
  bool isShort(const clang::Stmt &Loop);

private:
  const clang::ASTContext &Context;
  Constants Given;
  llvm::DenseMap<const clang::FunctionDecl *, std::optional<uint64_t>> Known;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_TRIPS_H
