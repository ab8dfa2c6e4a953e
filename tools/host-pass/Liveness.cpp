#include "Liveness.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/ExprCXX.h"
#include "clang/AST/StmtCXX.h"
#include "llvm/Support/Regex.h"

using namespace clang;

namespace interruptify {
namespace {

bool isLoop(const Stmt *Code) {
  return isa<ForStmt, WhileStmt, DoStmt, CXXForRangeStmt>(Code);
}

bool isContainer(QualType Type) {
  static const llvm::Regex Names(
      "^(std::(.*::)?(vector|basic_string|array)|thrust::(.*::)?host_vector)$");
  const CXXRecordDecl *Class = Type->getAsCXXRecordDecl();
  return Class && Names.match(Class->getQualifiedNameAsString());
}

/// Whether Call cannot write through its Argument.
bool isInput(const CallExpr &Call, const Expr *Argument) {
  const FunctionDecl *Callee = Call.getDirectCallee();
  const size_t Index =
      std::find(Call.arg_begin(), Call.arg_end(), Argument) - Call.arg_begin();
  if (!Callee || isa<CXXOperatorCallExpr>(Call) ||
      Index >= Callee->getNumParams())
    return calleeOf(Call).ends_with("printf");
  const QualType Target =
      Callee->getParamDecl(Index)->getType()->getPointeeType();
  return !Target.isNull() && Target.isConstQualified();
}

/// Returns the method's name and its call, if User calls one on Object.
std::pair<std::string, const CallExpr *>
methodOn(const Expr *Object, const Stmt *User, const ParentMap &Parents) {
  if (const auto *Operator = dyn_cast_if_present<CXXOperatorCallExpr>(User);
      Operator && Operator->getArg(0) == Object)
    return {getOperatorSpelling(Operator->getOperator()), Operator};
  const auto *Member = dyn_cast_if_present<MemberExpr>(User);
  const auto *Call = dyn_cast_if_present<CXXMemberCallExpr>(
      Member ? Parents.getParent(Member) : nullptr);
  if (Call && Call->getCallee() == Member)
    return {calleeOf(*Call).str(), Call};
  return {};
}

bool isZero(const Expr *Index) {
  const auto *Number = dyn_cast<IntegerLiteral>(Index->IgnoreParenImpCasts());
  return Number && Number->getValue() == 0;
}

} // namespace

void forEachOwnStmt(const Stmt *Code,
                    llvm::function_ref<void(const Stmt &)> Visit) {
  if (!Code)
    return;
  Visit(*Code);
  const auto *Lambda = dyn_cast<LambdaExpr>(Code);
  for (const Stmt *Child : Code->children())
    if (!Lambda || Child != Lambda->getBody())
      forEachOwnStmt(Child, Visit);
}

Liveness::Liveness(const FunctionDecl &Function, const CallExpr &Call,
                   bool IsWhole)
    : Owner(Function), Mark(Call), Parents(Function.getBody()) {
  CFG::BuildOptions Options;
  Options.setAllAlwaysAdd().AddEHEdges = true;
  if (IsWhole)
    Graph = CFG::buildCFG(&Function, Function.getBody(),
                          &Function.getASTContext(), Options);
  forEachOwnStmt(Function.getBody(), [&](const Stmt &Code) {
    if (const auto *Name = dyn_cast<DeclRefExpr>(&Code))
      Mentions[Name->getDecl()].push_back(Name);
  });
}

std::vector<const Stmt *> Liveness::enclosing() const {
  std::vector<const Stmt *> All;
  for (const Stmt *Code = &Mark; (Code = Parents.getParent(Code));)
    All.push_back(Code);
  return All;
}

bool Liveness::isInLoop(const Stmt *Code) const {
  const std::vector<const Stmt *> Around = enclosing();
  while (Code && !(isLoop(Code) && llvm::is_contained(Around, Code)))
    Code = Parents.getParent(Code);
  return Code != nullptr;
}

/// Moves Value out through what does not change its meaning.
const Stmt *Liveness::userOf(const Expr *&Value) const {
  for (;;) {
    const Stmt *Parent = Parents.getParent(Value);
    const auto *Cast = dyn_cast_if_present<CastExpr>(Parent);
    if (!isa_and_present<ParenExpr>(Parent) &&
        !(Cast &&
          llvm::is_contained({CK_NoOp, CK_BitCast, CK_UncheckedDerivedToBase},
                             Cast->getCastKind())))
      return Parent;
    Value = cast<Expr>(Parent);
  }
}

Liveness::Effect Liveness::effectOnObject(const Expr *Object,
                                          bool IsAll) const {
  const Stmt *User = userOf(Object);
  const Effect Sets{IsAll ? Effect::SetsAll : Effect::SetsPart, User};
  if (const auto *Assignment = dyn_cast_if_present<BinaryOperator>(User);
      Assignment && Assignment->isAssignmentOp() &&
      Assignment->getLHS() == Object)
    return Assignment->getOpcode() == BO_Assign ? Sets : Effect{Effect::Uses};
  if (const auto *Address = dyn_cast_if_present<UnaryOperator>(User);
      Address && Address->getOpcode() == UO_AddrOf)
    return effectThrough(Address, IsAll);
  if (const auto *Cast = dyn_cast_if_present<CastExpr>(User);
      Cast && Cast->getCastKind() == CK_ArrayToPointerDecay)
    return effectThrough(Cast, IsAll);
  if (const auto *Load = dyn_cast_if_present<CastExpr>(User);
      (Load && Load->getCastKind() == CK_LValueToRValue) ||
      Object->getType().isConstQualified())
    return {Effect::Reads};
  if (const auto [Method, Call] = methodOn(Object, User, Parents); Call) {
    const bool Replaces =
        isContainer(Object->IgnoreParenImpCasts()->getType())
            ? llvm::is_contained({"=", "assign", "clear"}, StringRef(Method))
            : Method == "=" && Call->getDirectCallee() &&
                  Call->getDirectCallee()->isTrivial();
    return Replaces ? Effect{Sets.What, Call} : Effect{Effect::Uses};
  }
  if (const auto *Member = dyn_cast_if_present<MemberExpr>(User);
      Member && !Member->getMemberDecl()->getType()->isReferenceType())
    return effectOnObject(Member, false);
  return {isa_and_present<UnaryExprOrTypeTraitExpr>(User) ? Effect::None
                                                          : Effect::Uses};
}

Liveness::Effect Liveness::effectThrough(const Expr *Pointer,
                                         bool IsAtStart) const {
  const Stmt *User = userOf(Pointer);
  if (const auto *Call = dyn_cast_if_present<CallExpr>(User)) {
    if (const std::optional<Output> Writer = Output::find(*Call, Pointer))
      return {IsAtStart ? Effect::SetsStart : Effect::SetsPart, Call, Writer};
    return {calleeOf(*Call) == "free" ? Effect::None
            : isInput(*Call, Pointer) ? Effect::Reads
                                      : Effect::Uses};
  }
  if (const auto *Element = dyn_cast_if_present<ArraySubscriptExpr>(User)) {
    const auto *Address =
        dyn_cast_if_present<UnaryOperator>(Parents.getParent(Element));
    return effectOnObject(Element, IsAtStart && isZero(Element->getIdx()) &&
                                       Address != nullptr);
  }
  if (const auto *Sum = dyn_cast_if_present<BinaryOperator>(User);
      Sum && Sum->isAdditiveOp())
    return effectThrough(Sum, false);
  return {isa_and_present<CXXDeleteExpr>(User) ? Effect::None : Effect::Uses};
}

Liveness::Effect Liveness::effectOnVariable(const Expr *Name) const {
  return effectOnObject(Name, true);
}

Liveness::Effect Liveness::effectOnElements(const Expr *Holder) const {
  const bool IsPointer = Holder->getType()->isPointerType();
  const Stmt *User = userOf(Holder);
  if (IsPointer)
    return isa_and_present<ImplicitCastExpr>(User)
               ? effectThrough(cast<Expr>(User), true)
               : Effect{Effect::Uses};
  const auto [Method, Call] = methodOn(Holder, User, Parents);
  if (Method == "data")
    return effectThrough(Call, true);
  if (Method == "[]")
    return effectOnObject(
        Call, isZero(Call->getArg(1)) &&
                  isa_and_present<UnaryOperator>(Parents.getParent(Call)));
  return {Method == "size"                       ? Effect::None
          : Holder->getType().isConstQualified() ? Effect::Reads
                                                 : Effect::Uses};
}

std::array<llvm::DenseSet<const Stmt *>, 2>
Liveness::readsAndSets(const VarDecl &Local, Judge EffectOf) const {
  llvm::DenseSet<const Stmt *> Reads;
  llvm::DenseSet<const Stmt *> Sets;
  // A call that may fill only the start of a buffer sets all that changes, if
  // nothing else writes further. A halo is received in that way.
  std::vector<Effect> Starts;
  std::optional<Output> First;
  bool MayWriteFurther = false;
  for (const Expr *Name : Mentions.lookup(&Local)) {
    const auto [What, At, Writer] = (this->*EffectOf)(Name);
    if (What == Effect::Reads || What == Effect::Uses)
      Reads.insert(Name);
    if (What == Effect::SetsAll || (What == Effect::SetsStart && Writer &&
                                    (EffectOf == &Liveness::effectOnVariable
                                         ? Writer->coversVariable(Local)
                                         : Writer->coversElements(Local))))
      Sets.insert(At);
    else if (What == Effect::SetsStart)
      Starts.push_back({What, At, Writer});
    if (!isInLoop(Name))
      continue;
    if (!First)
      First = Writer;
    MayWriteFurther |= What == Effect::Uses || What == Effect::SetsPart ||
                       What == Effect::SetsAll ||
                       (Writer && First && !Writer->hasSameSize(*First));
  }
  for (const auto &[What, At, Writer] : Starts)
    if (!MayWriteFurther && Writer && First && Writer->hasSameSize(*First))
      Sets.insert(At);
  return {std::move(Reads), std::move(Sets)};
}

bool Liveness::isReadFirst(const VarDecl &Local, Judge EffectOf) const {
  const auto [Reads, Sets] = readsAndSets(Local, EffectOf);
  const auto CodeOf = [](const CFGElement &Element) {
    const std::optional<CFGStmt> Code = Element.getAs<CFGStmt>();
    return Code ? Code->getStmt() : nullptr;
  };
  std::vector<std::pair<const CFGBlock *, size_t>> Pending;
  for (const CFGBlock *Block : *Graph)
    for (const auto &[Index, Element] : llvm::enumerate(*Block))
      if (CodeOf(Element) == &Mark)
        Pending.emplace_back(Block, Index);
  if (Pending.empty())
    return true;
  for (llvm::DenseSet<const CFGBlock *> Seen; !Pending.empty();) {
    auto [Block, Index] = Pending.back();
    Pending.pop_back();
    for (; Index < Block->size(); ++Index) {
      const Stmt *Code = CodeOf((*Block)[Index]);
      const auto *Declaration = dyn_cast_if_present<DeclStmt>(Code);
      if (Reads.contains(Code))
        return true;
      if (Sets.contains(Code) ||
          (Declaration && llvm::is_contained(Declaration->decls(), &Local)))
        break;
    }
    if (Index == Block->size())
      for (const CFGBlock *Next : Block->succs())
        if (Next && Seen.insert(Next).second)
          Pending.emplace_back(Next, 0);
  }
  return false;
}

LocalUse Liveness::useOf(const VarDecl &Local) const {
  // The runtime sees for itself whether a message is in flight.
  static const llvm::Regex OfMessages("MPI_(Request|Status)");
  const QualType Type = Local.getType();
  if (OfMessages.match(Type.getAsString()))
    return LocalUse::Dead;
  // A destructor is a use that no name shows.
  if (!Graph || Type->isReferenceType() ||
      (Type.isDestructedType() != QualType::DK_none && !isContainer(Type)))
    return LocalUse::Live;
  if (!isReadFirst(Local, &Liveness::effectOnVariable))
    return LocalUse::Dead;
  // The caller may read what a parameter points to.
  if ((!Type->isPointerType() && !isContainer(Type)) ||
      isa<ParmVarDecl>(Local) ||
      isReadFirst(Local, &Liveness::effectOnElements))
    return LocalUse::Live;
  // A std::array is its elements.
  return Type->isPointerType() || Type.isDestructedType() != QualType::DK_none
             ? LocalUse::LeadsToScratch
             : LocalUse::Dead;
}

bool Liveness::isOnlyValue(const VarDecl &Local) const {
  const QualType Type = Local.getType();
  return Graph && Type->isScalarType() &&
         Local.getASTContext().getTypeSize(Type) <= 64 &&
         llvm::all_of(Mentions.lookup(&Local), [&](const Expr *Name) {
           const Stmt *User = userOf(Name);
           const auto *Step = dyn_cast_if_present<UnaryOperator>(User);
           const auto *Assignment = dyn_cast_if_present<BinaryOperator>(User);
           return isa_and_present<ImplicitCastExpr>(User) ||
                  (Step && Step->isIncrementDecrementOp()) ||
                  (Assignment && Assignment->isAssignmentOp());
         });
}

} // namespace interruptify
