#include "LongCalls.h"

#include "../Facts.h"

using namespace clang;

namespace interruptify {

const FunctionDecl *LongCalls::targetOf(const Stmt &Part) {
  const FunctionDecl *Callee = isa<CallExpr>(Part) ? calleeOf(Part) : nullptr;
  if (!Callee || !Callee->hasBody(Callee))
    return nullptr;
  // A recursive call finds the entry false.
  if (Known.try_emplace(Callee).second) {
    const auto *Method = dyn_cast<CXXMethodDecl>(Callee);
    const bool IsLong = !(Method && Method->isVirtual()) &&
                        !isStandard(*Callee, Parsed) &&
                        anyStmt(Callee->getBody(), [&](const Stmt &Inner) {
                          return asLoop(Inner) ? !Costs.isShort(Inner)
                                               : targetOf(Inner) != nullptr;
                        });
    Known[Callee] = IsLong;
  }
  return Known[Callee] ? Callee : nullptr;
}

bool LongCalls::anyIn(const Stmt *Code) {
  return anyStmt(Code,
                 [&](const Stmt &Part) { return targetOf(Part) != nullptr; });
}

bool LongCalls::isBrief(const FunctionDecl &Function, const Constants &Given,
                        unsigned Depth) {
  constexpr unsigned Deepest = 6;
  CostFinder Own(Function.getASTContext(), Given);
  return Depth <= Deepest &&
         !anyStmt(Function.getBody(), [&](const Stmt &Part) {
           if (asLoop(Part))
             return !Own.isShort(Part) ||
                    Own.of(&Part).value_or(0) > LittleWork;
           const FunctionDecl *const Callee = targetOf(Part);
           return Callee && !isBrief(*Callee, constantsAt(Part, *Callee, Given),
                                     Depth + 1);
         });
}

} // namespace interruptify
