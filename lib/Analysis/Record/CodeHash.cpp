#include "CodeHash.h"

#include "../Access.h"

#include "interruptify/Frontend/Parse.h"

#include "clang/AST/ASTContext.h"

#include "clang/AST/RecordLayout.h"
#include "llvm/Support/xxhash.h"

using namespace clang;

namespace interruptify {
namespace {

class Describer {
public:
  explicit Describer(const ASTContext &Tree)
      : Context(Tree), Policy(Tree.getLangOpts()) {
    Policy.AnonymousTagLocations = false;
    // The toolkit's inline namespaces name the architectures of the build.
    Policy.SuppressInlineNamespace =
        llvm::to_underlying(PrintingPolicy::SuppressInlineNamespaceMode::All);
  }

  uint64_t hash(const FunctionDecl &Function) {
    describeDefinition(Function);
    return llvm::xxh3_64bits(Text);
  }

private:
  void describeDefinition(const FunctionDecl &Function) {
    describe(Function.getType());
    for (const ParmVarDecl *Parameter : Function.parameters())
      Out << plainName(*Parameter) << ',';
    if (const auto *Constructor = dyn_cast<CXXConstructorDecl>(&Function))
      for (const CXXCtorInitializer *Initialiser : Constructor->inits()) {
        if (const FieldDecl *Field = Initialiser->getAnyMember())
          Out << plainName(*Field);
        describe(Initialiser->getInit());
      }
    describe(Function.getBody());
  }

  void describe(QualType Type) {
    if (Type.isNull())
      return;
    Type.getCanonicalType().print(Out, Policy);
    // Its size is the stride of arrays.
    const RecordDecl *Class =
        Type->getBaseElementTypeUnsafe()->getAsRecordDecl();
    if (Class && Class->isCompleteDefinition() && !Class->isDependentType() &&
        !Class->isInvalidDecl())
      Out << Context.getASTRecordLayout(Class).getSize().getQuantity();
  }

  void describe(const Stmt *Root) {
    // An assertion's message holds its file and line.
    llvm::SmallPtrSet<const Stmt *, 8> Skipped;
    forEachStmt(Root, [&](const Stmt &Part) {
      const auto *Call = dyn_cast<CallExpr>(&Part);
      const StringRef Callee = Call && Call->getDirectCallee()
                                   ? plainName(*Call->getDirectCallee())
                                   : "";
      if (Skipped.contains(&Part) || Callee == "__assert_fail") {
        Skipped.insert_range(partsOf(Part));
      } else if (Callee == LambdaTraitName) {
        Skipped.insert_range(partsOf(Part));
        describeAsLiteral(*Call);
      } else {
        describeNode(Part);
      }
    });
  }

  /// Released checkpoints have a lambda trait as `true` or `false`.
  void describeAsLiteral(const Expr &Trait) {
    bool Holds = false;
    if (!Trait.isValueDependent())
      Trait.EvaluateAsBooleanCondition(Holds, Context);
    describeNode(CXXBoolLiteralExpr(Holds, Context.BoolTy, {}));
  }

  void describe(const ValueDecl &Named) {
    Out << qualifiedName(Named);
    if (const auto *Constant = dyn_cast<EnumConstantDecl>(&Named))
      Out << Constant->getInitVal();
    const auto *Field = dyn_cast<FieldDecl>(&Named);
    if (Field && !Field->getParent()->isDependentType() &&
        !Field->getParent()->isInvalidDecl())
      Out << Context.getFieldOffset(Field) << ':'
          << (Field->isBitField() ? Field->getBitWidthValue() : 0);
    if (const auto *Binding = dyn_cast<BindingDecl>(&Named))
      describe(Binding->getBinding());
    if (const auto *Instance = dyn_cast<VarTemplateSpecializationDecl>(&Named))
      printTemplateArgumentList(Out, Instance->getTemplateArgs().asArray(),
                                Policy);
    if (const auto *Function = dyn_cast<FunctionDecl>(&Named))
      if (const auto *Arguments = Function->getTemplateSpecializationArgs())
        printTemplateArgumentList(Out, Arguments->asArray(), Policy);
    // A constant is folded into the code, so no snapshot shows its value.
    const auto *Variable = dyn_cast<VarDecl>(&Named);
    if (Variable &&
        (Variable->getType().isConstant(Context) ||
         Variable->isInitCapture()) &&
        Constants.insert(Variable).second)
      describeValue(Variable->getAnyInitializer());
  }

  void describeValue(const Expr *Value) {
    Expr::EvalResult Result;
    if (Value && !Value->isValueDependent() &&
        Value->getType()->isIntegralOrEnumerationType() &&
        Value->EvaluateAsInt(Result, Context)) {
      Out << Result.Val.getInt();
      return;
    }
    describe(Value);
    describeCallees([&](StmtVisitor Visit) { forEachStmt(Value, Visit); });
  }

  /// The functions that compute a constant are not in the kernel's call graph.
  void describeCallees(llvm::function_ref<void(StmtVisitor)> Walk) {
    Walk([&](const Stmt &Part) {
      const FunctionDecl *Callee = calleeOf(Part);
      if (!Callee || isInSystemHeader(*Callee) || !Callee->hasBody(Callee) ||
          !Constants.insert(Callee).second)
        return;
      describeDefinition(*Callee);
      describeCallees([&](StmtVisitor Visit) { forEachStmt(*Callee, Visit); });
    });
  }

  void describeNode(const Stmt &Part) {
    Out << '(' << Part.getStmtClassName();
    // Which children are absent tells `for (;a;)` from `for (;;a)`.
    for (const Stmt *Child : Part.children())
      Out << (Child ? '+' : '-');
    if (const auto *Value = dyn_cast<Expr>(&Part))
      describe(Value->getType());

    if (const auto *Name = dyn_cast<DeclRefExpr>(&Part)) {
      describe(*Name->getDecl());
    } else if (const auto *Member = dyn_cast<MemberExpr>(&Part)) {
      describe(*Member->getMemberDecl());
    } else if (const auto *Binary = dyn_cast<BinaryOperator>(&Part)) {
      Out << Binary->getOpcodeStr();
    } else if (const auto *Unary = dyn_cast<UnaryOperator>(&Part)) {
      Out << UnaryOperator::getOpcodeStr(Unary->getOpcode())
          << Unary->isPostfix();
    } else if (const auto *Real = dyn_cast<FloatingLiteral>(&Part)) {
      Out << Real->getValue().bitcastToAPInt();
    } else if (const auto *Letters = dyn_cast<StringLiteral>(&Part)) {
      Out << Letters->getBytes();
    } else if (isa<IntegerLiteral, CharacterLiteral, CXXBoolLiteralExpr,
                   UnaryExprOrTypeTraitExpr, OffsetOfExpr, SizeOfPackExpr,
                   TypeTraitExpr>(Part)) {
      const auto &Value = cast<Expr>(Part);
      if (Expr::EvalResult Result;
          !Value.isValueDependent() && Value.EvaluateAsInt(Result, Context))
        Out << Result.Val.getInt();
    } else if (const auto *Declarations = dyn_cast<DeclStmt>(&Part)) {
      for (const Decl *Each : Declarations->decls())
        if (const auto *Variable = dyn_cast<VarDecl>(Each)) {
          Out << plainName(*Variable) << isShared(*Variable);
          describe(Variable->getType());
        }
    } else if (const auto *Assembly = dyn_cast<GCCAsmStmt>(&Part)) {
      Out << Assembly->getAsmString();
    } else if (const auto *Jump = dyn_cast<GotoStmt>(&Part)) {
      Out << Jump->getLabel()->getName();
    } else if (const auto *Label = dyn_cast<LabelStmt>(&Part)) {
      Out << Label->getName();
    }
  }

  const ASTContext &Context;
  PrintingPolicy Policy;
  llvm::SmallPtrSet<const Decl *, 8> Constants;
  std::string Text;
  llvm::raw_string_ostream Out{Text};
};

} // namespace

uint64_t hashCode(const FunctionDecl &Function) {
  return Describer(Function.getASTContext()).hash(Function);
}

} // namespace interruptify
