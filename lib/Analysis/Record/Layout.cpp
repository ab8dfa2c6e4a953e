#include "Layout.h"

#include "Captures.h"

#include "clang/AST/ASTContext.h"

#include "clang/AST/RecordLayout.h"

using namespace clang;

namespace interruptify {
namespace {

constexpr char Data = 'd';
constexpr char Padding = 'x';
constexpr char Pointer = 'p';

constexpr uint64_t PointerSize = 8;
// CUDA's limit for all parameters together.
constexpr uint64_t MaxParameterSize = 32764;

bool differsUnderNvcc(QualType Type) {
  return anyPartOf(Type, [](QualType Part) {
    const CXXRecordDecl *Class = Part->getAsCXXRecordDecl();
    return Class != nullptr && Class->isLambda() &&
           (isHostDeviceLambda(Class) || !capturesLikeNvcc(*Class));
  });
}

/// An object's bytes, with its parts placed one after another.
struct Packing {
  std::string Bytes;
  uint64_t Alignment = 1;
};

/// Returns the part's offset.
uint64_t place(const Packing &Part, Packing &Whole) {
  const uint64_t Offset = llvm::alignTo(Whole.Bytes.size(), Part.Alignment);
  Whole.Bytes.resize(Offset, Padding);
  Whole.Bytes += Part.Bytes;
  Whole.Alignment = std::max(Whole.Alignment, Part.Alignment);
  return Offset;
}

Packing finished(Packing Whole) {
  Whole.Bytes.resize(
      llvm::alignTo(std::max<size_t>(1, Whole.Bytes.size()), Whole.Alignment),
      Padding);
  return Whole;
}

class Painter {
public:
  Painter(const ASTContext &Tree, const FieldUse &Fields)
      : Context(Tree), Use(Fields) {}

  /// One letter for each byte; empty if the layout is not known. A "~" in
  /// front marks a guess at how nvcc packs a closure.
  std::string describe(const ParmVarDecl &Parameter) {
    const QualType Type = Parameter.getType();
    std::string Painted = paintParameter(Parameter);
    if (!Painted.empty() || Bytes.empty() || !differsUnderNvcc(Type))
      return Painted;
    const std::optional<Packing> Packed = repack(Type);
    return Packed ? "~" + Packed->Bytes : "";
  }

private:
  /// Lays out again what holds a closure whose size or fields are not Clang's.
  std::optional<Packing> repack(QualType Type) {
    if (!differsUnderNvcc(Type)) {
      Bytes.assign(sizeOf(Type), Padding);
      return paint(Type, 0, Pointer)
                 ? std::optional(Packing{Bytes, alignmentOf(Type)})
                 : std::nullopt;
    }
    const CXXRecordDecl *Class = Type->getAsCXXRecordDecl();
    if (!Class || Class->isInvalidDecl() || Class->isDynamicClass() ||
        Class->isUnion())
      return std::nullopt;
    return Class->isLambda() ? repackClosure(*Class) : repackClass(*Class);
  }

  std::optional<Packing> repackClosure(const CXXRecordDecl &Closure) {
    const std::optional<std::vector<QualType>> Captures =
        capturesOfNvcc(Closure);
    if (!Captures)
      return std::nullopt;
    Packing Whole;
    for (const QualType Type : *Captures) {
      const std::optional<Packing> Part = repack(Type);
      if (!Part)
        return std::nullopt;
      place(*Part, Whole);
    }
    if (isHostDeviceLambda(&Closure))
      place({std::string(PointerSize, Padding), PointerSize}, Whole);
    return finished(Whole);
  }

  /// Only if the same rule, given Clang's sizes, arrives at Clang's offsets.
  std::optional<Packing> repackClass(const CXXRecordDecl &Class) {
    const ASTRecordLayout &Layout = Context.getASTRecordLayout(&Class);
    Packing Whole;
    Packing ByClang;
    // What follows a base may lie in its padding.
    bool MayOverlap = false;
    const auto Add = [&](QualType Type, uint64_t Offset, bool IsBase) {
      const std::optional<Packing> Part = repack(Type);
      if (!Part || MayOverlap ||
          place({std::string(sizeOf(Type), Padding), alignmentOf(Type)},
                ByClang) != Offset)
        return false;
      place(*Part, Whole);
      MayOverlap = IsBase && Part->Bytes.back() == Padding;
      return true;
    };
    for (const CXXBaseSpecifier &Base : Class.bases())
      if (const CXXRecordDecl *Parent = Base.getType()->getAsCXXRecordDecl();
          (!Parent->isEmpty() || differsUnderNvcc(Base.getType())) &&
          !Add(Base.getType(), Layout.getBaseClassOffset(Parent).getQuantity(),
               true))
        return std::nullopt;
    for (const FieldDecl *Field : Class.fields())
      if (Field->isBitField() || Field->hasAttrs() ||
          !Add(Field->getType(),
               Layout.getFieldOffset(Field->getFieldIndex()) / 8, false))
        return std::nullopt;
    if (ByClang.Alignment !=
        static_cast<uint64_t>(Layout.getAlignment().getQuantity()))
      return std::nullopt;
    return finished(Whole);
  }

  uint64_t alignmentOf(QualType Type) const {
    return Type->isReferenceType()
               ? PointerSize
               : Context.getTypeAlignInChars(Type).getQuantity();
  }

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

  /// CUB hands each input of a transform over in a union. It sets the member
  /// that the kernel names, and leaves the stack's old bytes in the rest.
  bool isUnsetMember(const FieldDecl &Field) const {
    const RecordDecl &Class = *Field.getParent();
    return Class.isUnion() && Class.getName() == "kernel_arg" &&
           StringRef(Class.getQualifiedNameAsString()).starts_with("cub::") &&
           !Use.isSeenToName(Field) &&
           llvm::any_of(Class.fields(), [&](const FieldDecl *Each) {
             return Use.isSeenToName(*Each);
           });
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
      if (isUnsetMember(*Field))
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
        Painter(Kernel.getASTContext(), Use).describe(*Parameter));
  return Layouts;
}

} // namespace interruptify
