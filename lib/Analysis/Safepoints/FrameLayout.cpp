#include "FrameLayout.h"

#include "cuint/frame.cuh"

#include "clang/AST/RecordLayout.h"
#include "llvm/Support/xxhash.h"

using namespace clang;

namespace interruptify {
namespace {

constexpr uint64_t MaxFrameBytes = 16 << 10;
constexpr size_t MaxPointers = 64;

/// Adds the offsets of Type's pointers. Gives why it cannot be saved, or null.
const char *findPointers(QualType Type, uint64_t At, const ASTContext &Context,
                         std::vector<uint64_t> &Offsets) {
  for (const TypedefType *Alias = Type->getAs<TypedefType>(); Alias;
       Alias = Alias->desugar()->getAs<TypedefType>())
    if (llvm::is_contained({"cudaTextureObject_t", "cudaSurfaceObject_t"},
                           plainName(*Alias->getDecl())))
      return "holds a texture's handle";
  if (Type->isFunctionPointerType() || Type->isMemberFunctionPointerType())
    return "holds the address of code";
  if (Type->isPointerOrReferenceType()) {
    Offsets.push_back(At);
    return At % cuint::FrameWord == 0 ? nullptr : "holds a packed pointer";
  }
  const auto Within = [&](QualType Part, uint64_t Offset) {
    return findPointers(Part, At + Offset, Context, Offsets);
  };
  if (const ConstantArrayType *Array = Context.getAsConstantArrayType(Type)) {
    const QualType Element = Array->getElementType();
    const uint64_t Count = holdsPointer(Element) ? Array->getZExtSize() : 1;
    for (uint64_t Index = 0; Index < Count && Index <= MaxPointers; ++Index)
      if (const char *Why =
              Within(Element,
                     Index * Context.getTypeSizeInChars(Element).getQuantity()))
        return Why;
    return nullptr;
  }
  const CXXRecordDecl *Class = Type->getAsCXXRecordDecl();
  if (!Class)
    return nullptr;
  if (Class->isLambda())
    return "holds a lambda whose captures cannot be computed again";
  if (Class->isDynamicClass())
    return "has virtual functions or bases";
  if (Class->isUnion() && holdsPointer(Type))
    return "holds a pointer in a union";
  const ASTRecordLayout &Layout = Context.getASTRecordLayout(Class);
  for (const CXXBaseSpecifier &Base : Class->bases())
    if (const char *Why = Within(
            Base.getType(),
            Layout.getBaseClassOffset(Base.getType()->getAsCXXRecordDecl())
                .getQuantity()))
      return Why;
  for (const FieldDecl *Field : Class->fields()) {
    // The compiler takes it that a reference is never bound anew.
    if (Field->getType()->isReferenceType())
      return "holds a reference";
    if (const char *Why =
            Within(Field->getType(),
                   Layout.getFieldOffset(Field->getFieldIndex()) / 8))
      return Why;
  }
  return nullptr;
}

/// Null if the safepoint can name it.
const char *whyNameless(const Local &Variable) {
  const VarDecl &First = *Variable.Each.front();
  if (isa<DecompositionDecl>(First))
    return "is a structured binding";
  if (plainName(First).empty())
    return "has no name";
  if (Variable.IsHidden)
    return "is hidden by another of its name";
  const auto *Kernel = cast<FunctionDecl>(First.getDeclContext());
  const FunctionDecl *Pattern = Kernel->getTemplateInstantiationPattern();
  return Pattern && llvm::any_of(Pattern->parameters(),
                                 [&](auto *Each) {
                                   return Each->isParameterPack() &&
                                          Each->getLocation() ==
                                              First.getLocation();
                                 })
             ? "is a parameter pack"
             : nullptr;
}

/// Gives why it cannot be saved, or null.
const char *addPart(const Kept &Item, const FieldPath &Path,
                    PositionLayout &Into) {
  const VarDecl &First = *Item.Variable->Each.front();
  const ASTContext &Context = First.getASTContext();
  std::string Name = First.getNameAsString();
  for (const FieldDecl *Field : Path)
    Name += "." + Field->getNameAsString();
  const auto TypeIn = [&](const VarDecl &Variable) {
    return (Path.empty() ? Variable.getType() : Path.back()->getType())
        .getNonReferenceType();
  };
  const bool IsPointer = llvm::all_of(Item.Variable->Each, [&](auto *Each) {
    return TypeIn(*Each)->isPointerType();
  });
  std::optional<std::vector<uint64_t>> Pointers;
  for (const VarDecl *Each : Item.Variable->Each) {
    std::vector<uint64_t> Own;
    if (const char *Why = findPointers(TypeIn(*Each), 0, Context, Own))
      return Why;
    if (isAlias(*Each) || (Pointers && *Pointers != Own))
      return "has pointers in other places in each instance";
    Pointers = Own;
    const TypeInfoChars Size =
        Context.getTypeInfoInChars(TypeIn(*Each).getCanonicalType());
    if (!IsPointer)
      Into.Runs[Each->getDeclContext()].emplace_back(
          Size.Width.getQuantity(),
          std::min<uint64_t>(Size.Align.getQuantity(), cuint::FrameAlignment));
  }
  std::vector<Saved> &List = Item.IsLate ? Into.State.Late : Into.State.Early;
  if (!IsPointer)
    List.push_back({Saved::Bytes, Name, 0});
  for (const uint64_t Offset : Pointers.value_or(std::vector<uint64_t>())) {
    List.push_back({Saved::Pointer, Name, static_cast<unsigned>(Offset)});
    ++Into.PointerWords;
  }
  return nullptr;
}

uint64_t endOf(ArrayRef<std::pair<uint64_t, uint64_t>> Runs,
               unsigned PointerWords) {
  uint64_t End = (1 + PointerWords) * cuint::FrameWord;
  for (const auto &[Size, Alignment] : Runs)
    End = llvm::alignTo(End, Alignment) + Size;
  return llvm::alignTo(End, cuint::FrameAlignment);
}

} // namespace

std::optional<std::vector<std::string>> targetsIn(const Scope &Around) {
  std::vector<std::string> Names;
  for (const Local &Each : Around.locals()) {
    if (!Each.Overall.IsWatched || isAlias(*Each.Each.front()))
      continue;
    if (whyNameless(Each) || Names.size() == MaxPointers)
      return std::nullopt;
    Names.push_back(Each.Each.front()->getNameAsString());
  }
  return Names;
}

PositionLayout layOut(ArrayRef<Kept> Contents, const Scope &Around) {
  PositionLayout Result;
  const auto Refuse = [&](const Twine &Reason, SourceLocation Where) {
    Result.Blocked = {Reason.str(), Where};
    return Result;
  };
  // References come first, where their declarations can find them.
  const auto RankOf = [](const Kept &Item) {
    return isAlias(*Item.Variable->Each.front()) ? 0 : Item.IsLate ? 2 : 1;
  };
  std::vector<Kept> Ordered = Contents;
  llvm::stable_sort(Ordered, [&](const Kept &A, const Kept &B) {
    return RankOf(A) < RankOf(B);
  });
  for (const Kept &Item : Ordered) {
    const VarDecl &First = *Item.Variable->Each.front();
    const char *Why = whyNameless(*Item.Variable);
    if (!Why && isAlias(First)) {
      Result.State.Early.push_back(
          {Saved::Address, First.getNameAsString(), 0});
      ++Result.PointerWords;
    } else {
      for (const FieldPath &Path : everRead(*Item.Variable, Item.Which))
        Why = Why ? Why : addPart(Item, Path, Result);
    }
    if (Why)
      return Refuse(describe(First) + " cannot be saved: it " + Why,
                    First.getLocation());
  }
  if (Result.PointerWords > MaxPointers)
    return Refuse("it has over 64 pointers to save in each thread", {});
  for (const auto &[Kernel, Runs] : Result.Runs)
    if (endOf(Runs, Result.PointerWords) > MaxFrameBytes)
      return Refuse("it has over 16 KiB to save in each thread", {});
  if (Result.PointerWords == 0)
    return Result;
  const std::optional<std::vector<std::string>> Targets = targetsIn(Around);
  if (!Targets)
    return Refuse("its pointers may lead to a variable that is hidden, or to "
                  "over 64 variables",
                  {});
  Result.State.Targets = *Targets;
  return Result;
}

FrameShape shapeOf(const FunctionDecl &Kernel, unsigned PointerWords,
                   const std::map<unsigned, PositionLayout> &ByPosition,
                   StringRef SharedOrder) {
  uint64_t Bytes = endOf({}, PointerWords);
  std::string Text = SharedOrder.str();
  llvm::raw_string_ostream Out(Text);
  for (const auto &[Position, Layout] : ByPosition) {
    Out << Position << ':';
    for (const std::string &Name : Layout.State.Targets)
      Out << '&' << Name;
    for (const Saved &Each :
         llvm::concat<const Saved>(Layout.State.Early, Layout.State.Late))
      Out << ' ' << Each.Name << '/' << +Each.What << '/' << Each.Offset;
    if (const auto Runs = Layout.Runs.find(&Kernel);
        Runs != Layout.Runs.end()) {
      Bytes = std::max(Bytes, endOf(Runs->second, PointerWords));
      for (const auto &[Size, Alignment] : Runs->second)
        Out << ',' << Size << '/' << Alignment;
    }
    Out << ';';
  }
  return {static_cast<unsigned>(Bytes), {llvm::xxh3_64bits(Text)}, ""};
}

} // namespace interruptify
