#include "Uses.h"

#include "../Facts.h"
#include "../Verdict/Library.h"

#include "clang/AST/ASTLambda.h"
#include "clang/AST/Attr.h"
#include "llvm/ADT/SetVector.h"

using namespace clang;

namespace interruptify {
namespace {

bool holds(const FieldPath &Outer, const FieldPath &Inner) {
  return Outer.size() <= Inner.size() &&
         std::equal(Outer.begin(), Outer.end(), Inner.begin());
}

bool isMisaligned(const FieldDecl &Field) {
  const ASTContext &Context = Field.getASTContext();
  return !Field.getParent()->isDependentType() &&
         Context.getDeclAlign(&Field) <
             Context.getTypeAlignInChars(Field.getType().getCanonicalType());
}

bool canBeNamed(const FieldDecl &Field) {
  return Field.getIdentifier() != nullptr && !Field.isBitField() &&
         Field.getAccess() == AS_public && !Field.getParent()->isUnion() &&
         !Field.getParent()->hasAttr<PackedAttr>() &&
         !Field.getParent()->hasAttr<MaxFieldAlignmentAttr>() &&
         !isMisaligned(Field);
}

/// Whether Part, in a lambda's body, names something that lies in Closure.
bool namesCopy(const Stmt &Part, const CXXRecordDecl &Closure) {
  const auto *Name = dyn_cast<DeclRefExpr>(&Part);
  return llvm::any_of(Closure.captures(), [&](const LambdaCapture &Each) {
    return Each.getCaptureKind() == LCK_StarThis
               ? isa<CXXThisExpr>(Part)
               : Name != nullptr && Each.getCaptureKind() == LCK_ByCopy &&
                     Each.getCapturedVar()->getLocation() ==
                         Name->getDecl()->getLocation();
  });
}

bool isGroup(QualType Type) {
  const CXXRecordDecl *Class =
      Type->getPointeeOrArrayElementType()->getAsCXXRecordDecl();
  return Class != nullptr && isInCooperativeGroups(*Class);
}

bool isConstant(const VarDecl &Variable) {
  const QualType Type = Variable.getType().getNonReferenceType();
  const CXXRecordDecl *Class =
      Type->getBaseElementTypeUnsafe()->getAsCXXRecordDecl();
  return Type.isConstant(Variable.getASTContext()) &&
         !(Class && Class->hasDefinition() && Class->hasMutableFields());
}

/// Whether Part is the default value of a member, and names the member's
/// object.
bool namesOwnObject(const Stmt &Part) {
  return isa<CXXDefaultInitExpr>(Part) &&
         anyStmt(&Part, llvm::IsaPred<CXXThisExpr>);
}

void loseTrack(Use &Result) {
  Result.Reads.add(FieldPath());
  Result.IsWatched = Result.Escapes = true;
}

} // namespace

void Parts::add(const FieldPath &Path) {
  if (llvm::any_of(Paths, [&](const auto &Each) { return holds(Each, Path); }))
    return;
  llvm::erase_if(Paths, [&](const auto &Each) { return holds(Path, Each); });
  Paths.push_back(Path);
  llvm::sort(Paths, [](const FieldPath &A, const FieldPath &B) {
    return std::lexicographical_compare(
        A.begin(), A.end(), B.begin(), B.end(),
        [](const FieldDecl *X, const FieldDecl *Y) {
          return X->getFieldIndex() < Y->getFieldIndex();
        });
  });
}

void Parts::add(const Parts &More) {
  for (const FieldPath &Path : More)
    add(Path);
}

Parts Parts::within(const Parts &Other) const {
  Parts Common;
  for (const FieldPath &Mine : Paths)
    for (const FieldPath &Theirs : Other)
      if (holds(Mine, Theirs) || holds(Theirs, Mine))
        Common.add(Mine.size() > Theirs.size() ? Mine : Theirs);
  return Common;
}

void operator|=(Use &Into, const Use &More) {
  Into.Reads.add(More.Reads);
  Into.Writes.add(More.Writes);
  Into.IsWatched |= More.IsWatched;
  Into.Escapes |= More.Escapes;
}

/// An expression that is a part of the object, or a pointer to one.
struct UseFinder::Trail {
  const Stmt *At;
  bool IsPointer = false;
  FieldPath Path{};
  /// Path can get no longer.
  bool IsSealed = false;
  bool IsInArray = false;
  /// It may have left Path.
  bool IsAstray = false;

  void stray() {
    IsSealed = true;
    IsAstray |= !IsInArray;
  }
  FieldPath pathTo(const FieldPath &Within) const {
    FieldPath Whole = Path;
    if (!IsSealed)
      llvm::append_range(Whole, Within);
    return Whole;
  }
  void read(Outcome &Result, const FieldPath &Within = {}) const {
    Result.Reads.add(pathTo(Within));
    Result.ReadsAround |= IsAstray;
  }
  void write(Outcome &Result, const FieldPath &Within = {}) const {
    Result.Writes.add(pathTo(Within));
    Result.WritesAround |= IsAstray;
  }
};

const Stmt *UseFinder::parentOf(const Stmt &Part,
                                const FunctionDecl &Function) {
  const auto [Entry, IsNew] = Parents.try_emplace(&Function);
  auto &Known = Entry->second;
  if (IsNew)
    forEachStmt(Function, [&](const Stmt &Whole) {
      for (const Stmt *Inner : partsOf(Whole))
        Known[Inner] = &Whole;
    });
  return Known.lookup(&Part);
}

bool UseFinder::stepIntoCall(Trail &Way, const Expr &Call, Outcome &Result) {
  const FunctionDecl *Callee = calleeOf(Call);
  const ArrayRef<const Expr *> Arguments = argumentsOf(Call);
  const size_t Index = llvm::find(Arguments, Way.At) - Arguments.begin();
  const bool IsObject = Index == Arguments.size();
  if (Callee && roleOf(*Callee) == Role::Printf) {
    Way.stray();
    Way.read(Result);
    return false;
  }
  const auto *Method = dyn_cast_or_null<CXXMethodDecl>(Callee);
  if (!Callee || (Method && Method->isVirtual()) ||
      (!IsObject && Index >= Callee->getNumParams())) {
    loseTrack(Result);
    return false;
  }
  const auto *Member = dyn_cast<MemberExpr>(Way.At);
  const QualType Given = IsObject && Member && Member->getMemberDecl() == Callee
                             ? Member->getBase()->getType()
                             : cast<Expr>(Way.At)->getType();
  const bool Assigns = IsObject && Callee->getOverloadedOperator() == OO_Equal;
  Outcome Inner;
  const FunctionDecl *Definition = nullptr;
  if (Callee->isTrivial() ||
      (isGroup(Given) && isInCooperativeGroups(*Callee))) {
    (Assigns ? Inner.Writes : Inner.Reads).add(FieldPath());
    Inner.IsReturned = Assigns;
  } else if (Callee->hasBody(Definition)) {
    Inner = through(*Definition,
                    IsObject ? nullptr : Definition->getParamDecl(Index));
  } else {
    Inner.ReadsAround = true;
    Inner.WritesAround = IsObject || !Callee->getParamDecl(Index)
                                          ->getType()
                                          ->getPointeeType()
                                          .isConstQualified();
    Inner.IsReturned = Inner.IsReturnedAstray =
        Callee->getReturnType()->isPointerOrReferenceType();
  }

  Result.IsWatched |= Inner.IsWatched;
  Result.Escapes |= Inner.Escapes;
  for (const FieldPath &Within : Inner.Writes)
    Way.write(Result, Within);
  for (const FieldPath &Within : Inner.Reads)
    Way.read(Result, Within);
  // A function may take several arrays in a row for one.
  Way.IsInArray &= isInSystemHeader(*Callee);
  Trail Around = Way;
  Around.stray();
  if (Inner.WritesAround)
    Around.write(Result);
  if (Inner.ReadsAround)
    Around.read(Result);
  Way.IsSealed = true;
  Way.IsPointer = !Call.isGLValue();
  if (Inner.IsReturnedAstray)
    Way.stray();
  return Inner.IsReturned;
}

bool UseFinder::step(Trail &Way, const Stmt &Parent, Outcome &Result) {
  if (isa<ParenExpr, FullExpr, CXXDefaultArgExpr, PredefinedExpr>(Parent))
    return true;
  if (const auto *Cast = dyn_cast<CastExpr>(&Parent)) {
    switch (Cast->getCastKind()) {
    case CK_NoOp:
      return true;
    case CK_LValueToRValue:
    case CK_LValueToRValueBitCast:
      Way.read(Result);
      return false;
    case CK_ToVoid:
    case CK_PointerToBoolean:
      return false;
    case CK_ArrayToPointerDecay:
      Way.IsPointer = Way.IsSealed = Way.IsInArray = true;
      return true;
    case CK_DerivedToBase:
    case CK_UncheckedDerivedToBase:
      Way.IsSealed = true;
      return true;
    case CK_BaseToDerived:
    case CK_BitCast:
    case CK_LValueBitCast:
      Way.IsInArray = false;
      Way.stray();
      return true;
    default:
      break;
    }
  } else if (const auto *Member = dyn_cast<MemberExpr>(&Parent)) {
    const auto *Field = dyn_cast<FieldDecl>(Member->getMemberDecl());
    if (!Field) {
      const auto *Method = dyn_cast<CXXMethodDecl>(Member->getMemberDecl());
      return Method != nullptr && Method->isInstance();
    }
    Way.IsPointer = false;
    if (Field->getType()->isReferenceType()) {
      Way.read(Result);
      return false;
    }
    Way.IsSealed |= !canBeNamed(*Field);
    if (!Way.IsSealed)
      Way.Path.push_back(Field);
    return true;
  } else if (isa<ArraySubscriptExpr>(Parent)) {
    Way.stray();
    Way.IsPointer = false;
    return true;
  } else if (const auto *Unary = dyn_cast<UnaryOperator>(&Parent)) {
    if (Unary->getOpcode() == UO_Extension)
      return true;
    if (Unary->isIncrementDecrementOp()) {
      Way.read(Result);
      Way.write(Result);
      return Unary->isPrefix();
    }
    if (Unary->getOpcode() == UO_AddrOf || Unary->getOpcode() == UO_Deref) {
      Way.IsPointer = Unary->getOpcode() == UO_AddrOf;
      return true;
    }
  } else if (const auto *Binary = dyn_cast<BinaryOperator>(&Parent)) {
    const bool IsLeft = Binary->getLHS() == Way.At;
    if (Binary->isCommaOp())
      return !IsLeft;
    if (Binary->isAssignmentOp() && IsLeft) {
      if (Binary->isCompoundAssignmentOp())
        Way.read(Result);
      Way.write(Result);
      return true;
    }
    if (Binary->isAssignmentOp()) {
      Result.IsWatched = Result.Escapes = true;
      return false;
    }
    if (Binary->isAdditiveOp() || Binary->isComparisonOp()) {
      Way.stray();
      return Binary->getType()->isPointerType();
    }
  } else if (isa<ConditionalOperator>(Parent)) {
    return true;
  } else if (isa<CallExpr, CXXConstructExpr>(Parent)) {
    return stepIntoCall(Way, cast<Expr>(Parent), Result);
  } else if (isa<ReturnStmt>(Parent)) {
    Result.IsReturned = true;
    Result.IsReturnedAstray |= Way.IsAstray;
    return false;
  } else if (isa<DeclStmt, InitListExpr>(Parent)) {
    // An array gets a copy of a string.
    const auto *Declared = dyn_cast<DeclStmt>(&Parent);
    if (!Declared || !isa<clang::StringLiteral>(Way.At) ||
        !Declared->isSingleDecl() ||
        !cast<VarDecl>(Declared->getSingleDecl())->getType()->isArrayType())
      Result.IsWatched = Result.Escapes = true;
    return false;
  } else if (isa<GCCAsmStmt>(Parent) && !Way.IsPointer) {
    Way.read(Result);
    Way.write(Result);
    return false;
  } else if (isa<UnaryExprOrTypeTraitExpr>(Parent) ||
             !isa<Expr, AsmStmt>(Parent)) {
    return false;
  }
  loseTrack(Result);
  return false;
}

void UseFinder::capture(const VarDecl &Variable, const LambdaExpr &Lambda,
                        Outcome &Result) {
  Result.IsWatched = true;
  const Use Within =
      in(Lambda.getBody(), *Lambda.getCallOperator()).lookup(&Variable);
  Result.Escapes |=
      Lambda.isGenericLambda() || Within.Escapes || !Within.Writes.empty() ||
      Lambda.getCallOperator()->getReturnType()->isPointerOrReferenceType() ||
      // One under another name is not found.
      llvm::any_of(Lambda.captures(), [&](const auto &Each) {
        return Lambda.isInitCapture(&Each);
      });
}

void UseFinder::follow(Trail Way, const FunctionDecl &Function,
                       Outcome &Result) {
  for (;;) {
    const Stmt *Parent = parentOf(*Way.At, Function);
    const auto *Lambda = dyn_cast_or_null<LambdaExpr>(Parent);
    if (const VarDecl *Variable = variableNamedBy(*Way.At); Lambda && Variable)
      return capture(*Variable, *Lambda, Result);
    // With no parent, it initialises a member.
    if (!Parent) {
      Result.IsWatched = Result.Escapes = true;
      return;
    }
    if (isa<CompoundStmt>(Parent) &&
        isa_and_nonnull<StmtExpr>(parentOf(*Parent, Function)) && Way.IsPointer)
      return loseTrack(Result);
    if (!step(Way, *Parent, Result))
      return;
    Way.At = Parent;
  }
}

UseFinder::Outcome UseFinder::throughClosure(const CXXMethodDecl &Operator) {
  Outcome Result;
  forEachStmt(Operator, [&](const Stmt &Part) {
    if (namesCopy(Part, *Operator.getParent()))
      follow({&Part, isa<CXXThisExpr>(Part), {}, true}, Operator, Result);
  });
  Result.Reads.add(FieldPath());
  Result.WritesAround |= !Operator.isConst();
  return Result;
}

UseFinder::Outcome UseFinder::through(const FunctionDecl &Callee,
                                      const ParmVarDecl *Parameter) {
  const auto [Entry, IsNew] = Summaries.try_emplace({&Callee, Parameter});
  if (!IsNew)
    return Entry->second;
  // This is what a recursive call sees.
  loseTrack(Entry->second);
  Outcome Result;
  const auto *Constructor = dyn_cast<CXXConstructorDecl>(&Callee);
  if (Constructor && Constructor->isInheritingConstructor())
    loseTrack(Result);
  if (!Parameter && isLambdaCallOperator(&Callee))
    return Entry->second = throughClosure(cast<CXXMethodDecl>(Callee));
  forEachStmt(Callee, [&](const Stmt &Part) {
    if (!Parameter) {
      if (isa<CXXThisExpr>(Part))
        follow({&Part, true}, Callee, Result);
    } else if (variableNamedBy(Part) != Parameter) {
      return;
    } else if (Parameter->getType()->isReferenceType()) {
      follow({&Part}, Callee, Result);
    } else if (const Stmt *Load = parentOf(Part, Callee);
               Load && loadedBy(*Load)) {
      follow({Load, true}, Callee, Result);
    } else {
      loseTrack(Result);
    }
  });
  return Entry->second = Result;
}

UseFinder::ByVariable UseFinder::in(const Stmt *Code,
                                    const FunctionDecl &Function) {
  ByVariable Found;
  forEachStmt(Code, [&](const Stmt &Part) {
    const VarDecl *Variable = variableNamedBy(Part);
    if (!Variable || !Variable->hasLocalStorage() || isShared(*Variable))
      return;
    Outcome Result;
    Trail Way{&Part};
    Way.IsSealed = isa<DecompositionDecl>(Variable);
    follow(Way, Function, Result);
    if (Result.ReadsAround)
      Result.Reads.add(FieldPath());
    if (Result.WritesAround)
      Result.Writes.add(FieldPath());
    if (isConstant(*Variable) && !isAlias(*Variable)) {
      Result.Writes = {};
      Result.Escapes = false;
    }
    Found[Variable] |= Result;
  });
  return Found;
}

bool UseFinder::handsOutAddress(const Expr &Object,
                                const FunctionDecl &Function) {
  Outcome Result;
  follow({&Object}, Function, Result);
  return Result.IsWatched || Result.IsReturned;
}

bool UseFinder::pointsAtItself(const VarDecl &Variable) {
  llvm::SetVector<const Stmt *> Pending;
  const auto KeepsAddress = [&](const Stmt &Part) {
    const FunctionDecl *Callee = calleeOf(Part);
    if (isa<CXXConstructExpr>(Part) && Callee->hasBody(Callee)) {
      for (const auto *Each : cast<CXXConstructorDecl>(Callee)->inits())
        Pending.insert(Each->getInit());
      return through(*Callee, nullptr).Escapes;
    }
    const auto *Value = dyn_cast<Expr>(&Part);
    if (!isa<CallExpr, InitListExpr>(Part) || !Value->isPRValue() ||
        !Value->getType()->isRecordType() || !holdsPointer(Value->getType()))
      return false;
    if (isa<InitListExpr>(Part))
      return anyStmt(&Part, namesOwnObject);
    // A function builds its result in the caller's variable.
    if (!Callee || !Callee->hasBody(Callee))
      return Callee == nullptr;
    Pending.insert(Callee->getBody());
    return llvm::any_of(in(Callee->getBody(), *Callee), [](const auto &Entry) {
      return Entry.first->isNRVOVariable() && Entry.second.IsWatched;
    });
  };
  Pending.insert(Variable.getInit());
  for (size_t Next = 0; Next < Pending.size(); ++Next)
    if (anyStmt(Pending[Next], KeepsAddress))
      return true;
  return anyStmt(Variable.getInit(), namesOwnObject);
}

const VarDecl *variableSetBy(const Stmt *Statement) {
  const auto *Set = dyn_cast_or_null<BinaryOperator>(Statement);
  const auto *Name = Set && Set->getOpcode() == BO_Assign
                         ? dyn_cast<DeclRefExpr>(Set->getLHS()->IgnoreParens())
                         : nullptr;
  const auto *Variable = Name ? dyn_cast<VarDecl>(Name->getDecl()) : nullptr;
  return Variable && Variable->hasLocalStorage() && !isShared(*Variable) &&
                 !Variable->getType()->isReferenceType()
             ? Variable
             : nullptr;
}

bool isFixedCapture(const VarDecl &Variable, const FunctionDecl &Function) {
  const auto *Operator = dyn_cast<CXXMethodDecl>(&Function);
  const CXXRecordDecl *Class =
      Variable.getType()->getBaseElementTypeUnsafe()->getAsCXXRecordDecl();
  return !Variable.getType()->isReferenceType() &&
         (isConstant(Variable) ||
          (isLambdaCallOperator(&Function) && Operator->isConst() &&
           !(Class && Class->hasMutableFields()) &&
           llvm::any_of(Operator->getParent()->captures(),
                        [&](const LambdaCapture &Each) {
                          return Each.getCaptureKind() == LCK_ByCopy &&
                                 Each.getCapturedVar()->getLocation() ==
                                     Variable.getLocation();
                        })));
}

bool isAlias(const VarDecl &Variable) {
  const Expr *Value = isa<ParmVarDecl>(Variable) ? nullptr : Variable.getInit();
  if (const auto *Whole = dyn_cast_or_null<FullExpr>(Value))
    Value = Whole->getSubExpr();
  return Variable.getType()->isReferenceType() &&
         !isa_and_nonnull<MaterializeTemporaryExpr>(Value);
}

} // namespace interruptify
