#include "Layout.h"

#include "Access.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/AST/RecordLayout.h"
#include "clang/Basic/SourceManager.h"

using namespace clang;

namespace interruptify {
namespace {

constexpr char Data = 'd';
constexpr char Padding = 'x';
constexpr char Pointer = 'p';

constexpr uint64_t PointerSize = 8;
// CUDA's limit for all parameters together.
constexpr uint64_t MaxParameterSize = 32764;

/// nvcc captures every local that a lambda mentions, even a constant, in the
/// order of mention. Clang leaves constants out, or captures them later.
bool capturesLikeNvcc(const CXXRecordDecl &Closure) {
  const CXXMethodDecl &Body = *Closure.getLambdaCallOperator();
  const auto IsDoubtful = [&](const Stmt &Part) {
    const VarDecl *Local = variableNamedBy(Part);
    return isa<LambdaExpr>(Part) ||
           (Local != nullptr && Local->hasLocalStorage() &&
            !Body.Encloses(Local->getDeclContext()) &&
            (cast<DeclRefExpr>(Part).isNonOdrUse() != NOUR_None ||
             Local->isUsableInConstantExpressions(Closure.getASTContext())));
  };
  const SourceManager &Sources = Closure.getASTContext().getSourceManager();
  return !anyStmt(Body.getBody(), IsDoubtful) &&
         llvm::is_sorted(Closure.captures(),
                         [&](const LambdaCapture &A, const LambdaCapture &B) {
                           return Sources.isBeforeInTranslationUnit(
                               A.getLocation(), B.getLocation());
                         });
}

/// nvcc's wrapper of such a lambda ends in a pointer that only the host uses.
bool isHostDeviceLambda(const CXXRecordDecl *Class) {
  return Class != nullptr && Class->isLambda() &&
         Class->getLambdaCallOperator()->hasAttr<CUDAHostAttr>();
}

class Painter {
public:
  Painter(const ASTContext &Tree, const FieldUse &Fields)
      : Context(Tree), Use(Fields) {}

  /// One letter for each byte; empty if the layout is not known.
  std::string paintParameter(const ParmVarDecl &Parameter) {
    const QualType Type = Parameter.getType();
    if (Parameter.isInvalidDecl() || Type->isIncompleteType() ||
        sizeOf(Type) > MaxParameterSize)
      return "";
    Bytes.assign(sizeOf(Type), Padding);
    const CXXRecordDecl *Class = Type->getAsCXXRecordDecl();
    if (Type->isPointerType() && !Use.names(Parameter))
      return Bytes;
    if (!isHostDeviceLambda(Class))
      return paint(Type, 0, Pointer) ? Bytes : "";
    if (!paintClass(*Class, 0, Pointer))
      return "";
    Bytes.resize(
        llvm::alignTo(Class->field_empty() ? 0 : Bytes.size(), PointerSize) +
            PointerSize,
        Padding);
    return Bytes;
  }

private:
  uint64_t sizeOf(QualType Type) const {
    return Type->isReferenceType()
               ? PointerSize
               : Context.getTypeSizeInChars(Type).getQuantity();
  }

  void fill(uint64_t Offset, uint64_t Size, char Letter) {
    std::fill_n(&Bytes[Offset], std::min(Size, Bytes.size() - Offset), Letter);
  }

  /// PointerLetter is what a pointer in Type counts as.
  bool paint(QualType Type, uint64_t Offset, char PointerLetter) {
    if (const auto *Array = Context.getAsConstantArrayType(Type)) {
      const QualType Element = Array->getElementType();
      for (uint64_t Index = 0; Index < Array->getZExtSize(); ++Index)
        if (!paint(Element, Offset + Index * sizeOf(Element), PointerLetter))
          return false;
      return true;
    }
    if (const CXXRecordDecl *Class = Type->getAsCXXRecordDecl())
      return !isHostDeviceLambda(Class) &&
             paintClass(*Class, Offset, PointerLetter);
    const bool IsPointer = Type->isObjectPointerType() ||
                           Type->isVoidPointerType() || Type->isReferenceType();
    fill(Offset, sizeOf(Type), IsPointer ? PointerLetter : Data);
    return true;
  }

  bool paintClass(const CXXRecordDecl &Class, uint64_t Offset,
                  char PointerLetter) {
    if (Class.isInvalidDecl() || Class.isDynamicClass() ||
        (Class.isLambda() && !capturesLikeNvcc(Class)))
      return false;
    const ASTRecordLayout &Layout = Context.getASTRecordLayout(&Class);
    for (const CXXBaseSpecifier &Base : Class.bases()) {
      const CXXRecordDecl &Parent = *Base.getType()->getAsCXXRecordDecl();
      if (!paintClass(Parent,
                      Offset + Layout.getBaseClassOffset(&Parent).getQuantity(),
                      PointerLetter))
        return false;
    }
    for (const FieldDecl *Field : Class.fields()) {
      const uint64_t Bit = Layout.getFieldOffset(Field->getFieldIndex());
      // A lambda names the variables that it captures, not their fields.
      if (!Class.isLambda() && !Use.names(*Field) && !Use.exposes(Class))
        continue;
      // Members of a union share bytes, so none is surely a pointer.
      const char Letter = Class.isUnion() ? Data : PointerLetter;
      if (!Field->isBitField()) {
        if (!paint(Field->getType(), Offset + Bit / 8, Letter))
          return false;
      } else if (!Field->isUnnamedBitField()) {
        fill(Offset + Bit / 8,
             llvm::divideCeil(Bit % 8 + Field->getBitWidthValue(), 8), Data);
      }
    }
    return true;
  }

  const ASTContext &Context;
  const FieldUse &Use;
  std::string Bytes;
};

} // namespace

std::vector<std::string> parameterLayouts(const FunctionDecl &Kernel,
                                          const FieldUse &Use) {
  std::vector<std::string> Layouts;
  for (const ParmVarDecl *Parameter : Kernel.parameters())
    Layouts.push_back(
        Painter(Kernel.getASTContext(), Use).paintParameter(*Parameter));
  return Layouts;
}

} // namespace interruptify
