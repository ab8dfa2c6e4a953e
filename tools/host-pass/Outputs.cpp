#include "Outputs.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/ExprCXX.h"
#include "llvm/Support/Regex.h"

using namespace clang;

namespace interruptify {
namespace {

bool isSame(const Expr *One, const Expr *Other, const ASTContext &Context) {
  std::array<llvm::FoldingSetNodeID, 2> Profiles;
  One->IgnoreParenCasts()->Profile(Profiles[0], Context, true);
  Other->IgnoreParenCasts()->Profile(Profiles[1], Context, true);
  return Profiles[0] == Profiles[1];
}

/// Returns 0 unless Number is a constant.
int64_t valueOf(const Expr *Number, const ASTContext &Context) {
  Expr::EvalResult Result;
  return Number->EvaluateAsInt(Result, Context)
             ? Result.Val.getInt().getExtValue()
             : 0;
}

/// Returns N if Bytes is N times the size of an Element, or else null.
const Expr *countIn(const Expr *Bytes, QualType Element,
                    const ASTContext &Context) {
  const auto *Product = dyn_cast<BinaryOperator>(Bytes->IgnoreParenCasts());
  if (!Product || Product->getOpcode() != BO_Mul || Element.isNull() ||
      Element->isIncompleteType())
    return nullptr;
  const int64_t Size = Context.getTypeSizeInChars(Element).getQuantity();
  return valueOf(Product->getRHS(), Context) == Size   ? Product->getLHS()
         : valueOf(Product->getLHS(), Context) == Size ? Product->getRHS()
                                                       : nullptr;
}

QualType elementOf(QualType Holder) {
  const auto *Container = dyn_cast_if_present<ClassTemplateSpecializationDecl>(
      Holder->getAsCXXRecordDecl());
  return Container ? Container->getTemplateArgs()[0].getAsType()
                   : Holder->getPointeeType();
}

} // namespace

StringRef calleeOf(const CallExpr &Call) {
  const FunctionDecl *Callee = Call.getDirectCallee();
  return Callee && Callee->getIdentifier() ? Callee->getName() : "";
}

Output::Output(const CallExpr &Writer, unsigned Index) : Call(&Writer) {
  // The value of a fill is no size, and nor is a rank or a tag.
  Index += calleeOf(Writer) == "memset" ? 2 : 1;
  for (; Index < Writer.getNumArgs(); ++Index)
    if (const QualType Type = Writer.getArg(Index)->getType();
        Type->isIntegerType() && !Type->isEnumeralType() &&
        (Sizes.empty() || !calleeOf(Writer).starts_with("MPI_")))
      Sizes.push_back(Writer.getArg(Index));
}

std::optional<Output> Output::find(const CallExpr &Call, const Expr *Argument) {
  static const llvm::Regex Writers(
      "^(cudaMemcpy.*|cudaEventElapsedTime|cudaMemGetInfo|"
      "cublas(.+(dot|nrm2|asum).*|Get(Vector|Matrix).*)|"
      "MPI_(Recv|Irecv|Sendrecv|Reduce|Gatherv?|(All|Iall)(reduce|gatherv?))|"
      "memset|memcpy|strcpy|sn?printf|fread|fgets|time|gettimeofday|"
      "clock_gettime)$");
  const FunctionDecl *Callee = Call.getDirectCallee();
  const unsigned Index =
      std::find(Call.arg_begin(), Call.arg_end(), Argument) - Call.arg_begin();
  if (!Writers.match(calleeOf(Call)) || Index >= Callee->getNumParams())
    return std::nullopt;
  const QualType Type = Callee->getParamDecl(Index)->getType();
  // MPI_IN_PLACE is a number that is cast to a pointer.
  if (!Type->isPointerType() || Type->getPointeeType().isConstQualified() ||
      (calleeOf(Call).starts_with("MPI_") &&
       Call.getArg(0)->IgnoreParenCasts()->getType()->isIntegerType()))
    return std::nullopt;
  return Output(Call, Index);
}

bool Output::coversVariable(const VarDecl &Local) const {
  static const llvm::Regex OfWholes(
      "^(strcpy|sn?printf|fgets|gettimeofday|clock_gettime)$");
  const ASTContext &Context = Local.getASTContext();
  const QualType Type = Local.getType();
  if (Type->isScalarType() || OfWholes.match(calleeOf(*Call)))
    return true;
  if (Sizes.size() != 1 || Type->isIncompleteType() ||
      !Type->isConstantSizeType())
    return false;
  const int64_t Unit =
      calleeOf(*Call).starts_with("MPI_") &&
              Context.getBaseElementType(Type)->isScalarType()
          ? Context.getTypeSizeInChars(Context.getBaseElementType(Type))
                .getQuantity()
          : 1;
  return valueOf(Sizes[0], Context) * Unit >=
         Context.getTypeSizeInChars(Type).getQuantity();
}

bool Output::coversElements(const VarDecl &Holder) const {
  const ASTContext &Context = Holder.getASTContext();
  if (Sizes.size() != 1 || !Holder.getInit())
    return false;
  const QualType Element = elementOf(Holder.getType());
  const Expr *Written = calleeOf(*Call).starts_with("MPI_")
                            ? Sizes[0]
                            : countIn(Sizes[0], Element, Context);
  if (const auto *Asked = dyn_cast_if_present<CXXMemberCallExpr>(
          Written ? Written->IgnoreParenCasts() : nullptr);
      Asked && calleeOf(*Asked) == "size")
    return Asked->getImplicitObjectArgument()->getReferencedDeclOfCallee() ==
           &Holder;

  const Expr *Made = Holder.getInit()->IgnoreParenCasts();
  const Expr *Count = nullptr;
  if (const auto *Taken = dyn_cast<CallExpr>(Made);
      Taken && calleeOf(*Taken) == "malloc") {
    if (Written != Sizes[0] && isSame(Taken->getArg(0), Sizes[0], Context))
      return true;
    Count = countIn(Taken->getArg(0), Element, Context);
  } else if (Taken && calleeOf(*Taken) == "calloc") {
    Count = Taken->getArg(0);
  } else if (const auto *New = dyn_cast<CXXNewExpr>(Made)) {
    Count = New->getArraySize().value_or(nullptr);
  } else if (const auto *Built = dyn_cast<CXXConstructExpr>(Made);
             Built && Built->getNumArgs() != 0) {
    Count = Built->getArg(0);
  }
  return Written && Count && isSame(Written, Count, Context);
}

bool Output::hasSameSize(const Output &Other) const {
  return llvm::equal(Sizes, Other.Sizes, [&](const Expr *A, const Expr *B) {
    return isSame(A, B, Call->getDirectCallee()->getASTContext());
  });
}

} // namespace interruptify
