#include "SyncEffects.h"

#include "../Verdict/Atomics.h"
#include "Pointers.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/ASTLambda.h"
#include "clang/AST/Attr.h"
#include "llvm/Support/Regex.h"

using namespace clang;

namespace interruptify {
namespace {

enum class Act : uint8_t {
  None,
  Barrier,
  Warp,
  Differs,
  Asynchronous,
  Clock,
  Address,
  Stack,
  Assembly,
};

struct ActRule {
  llvm::Regex Pattern;
  Act Meaning;
};

template <size_t N>
Act actIn(const std::array<ActRule, N> &Rules, StringRef Text) {
  for (const ActRule &Rule : Rules)
    if (Rule.Pattern.match(Text))
      return Rule.Meaning;
  return Act::None;
}

/// None if the function's body tells.
Act actOf(const FunctionDecl &Function) {
  const auto Named = [](const Twine &Names, Act Meaning) {
    return ActRule{llvm::Regex(("^(" + Names + ")$").str()), Meaning};
  };
  static const std::array Rules{
      Named("__syncthreads.*|cooperative_groups::(thread_block|details::cta)::"
            "sync",
            Act::Barrier),
      Named("__shfl.*|__(ballot|any|all|uni)(_sync)?|__match_.*|__reduce_.*|"
            "__syncwarp|__activemask|__nvvm_(shfl|vote|match|redux|bar_warp|"
            "activemask).*|__[bdhi]?mma_.*|nvcuda::wmma::.*_sync|"
            "cooperative_groups::thread_group::sync",
            Act::Warp),
      Named("__barrier_.*|__nvvm_(bar|mbarrier|cp_async).*|__nanosleep|"
            "__pipeline_.*|__mbarrier_.*|"
            "cuda::.*(barrier|latch|semaphore|pipeline|memcpy_async).*|"
            "cuda::.*::wait|cooperative_groups::(memcpy_async|wait.*|"
            ".*barrier_(arrive|wait)|details::sync_warps.*)",
            Act::Asynchronous),
      Named("(std::)?clock|clock64|__nvvm_read_ptx_sreg_(clock.*|globaltimer.*|"
            "smid|warpid|gridid)|cuda::std::chrono::.*::now",
            Act::Clock),
      Named("__cvta_.*", Act::Address),
      Named("(__builtin_)?alloca.*", Act::Stack),
      Named("__cuda_builtin_threadIdx_t::.*|__nvvm_read_ptx_sreg_(tid|lane).*|"
            "cooperative_groups::thread_group::.*",
            Act::Differs)};
  if (!isInSystemHeader(Function) && Function.getBuiltinID() == 0)
    return Act::None;
  thread_local llvm::StringMap<Act> Known;
  const auto [Entry, IsNew] = Known.try_emplace(qualifiedName(Function));
  if (IsNew)
    Entry->second = actIn(Rules, Entry->first());
  return Entry->second;
}

Act actOf(StringRef Instruction) {
  const auto Word = [](const Twine &Names, Act Meaning) {
    return ActRule{llvm::Regex(("(^|[^[:alnum:]_.])(" + Names + ")").str()),
                   Meaning};
  };
  static const std::array Rules{
      Word("bar(rier)?(\\.cta)?\\.sync(\\.aligned)?[[:space:]]+0[[:space:]]*$",
           Act::Barrier),
      Word("(shfl|vote|match|redux|activemask|bar\\.warp|w?mma|"
           "(ld|st|mov)matrix|elect)\\.",
           Act::Warp),
      Word("(m?bar(rier)?|cp|wgmma|tcgen05|setmaxnreg|nanosleep|st\\.async)\\.",
           Act::Asynchronous),
      Word("%(clock|globaltimer|smid|warpid|gridid|pm[0-7])", Act::Clock),
      Word("alloca|stack(save|restore)", Act::Stack)};
  return actIn(Rules, Instruction);
}

/// Whether the user's PTX may keep state, or wait, out of the analysis's sight.
bool hidesState(const GCCAsmStmt &Assembly) {
  static const llvm::Regex Hidden(
      "(^|[[:space:];{])\\.(shared|local|global)|cvta\\.|"
      "(atom|ld\\.(volatile|acquire|relaxed))[[:alnum:]_.:]*\\.shared");
  // No frame holds the carry flag, so the statement must set it first.
  static const llvm::Regex TakesCarry("(^|[^[:alnum:]_])(add|sub|mad)c(\\.|$)");
  const std::string Text = Assembly.getAsmString();
  return branches(Assembly) || Hidden.match(Text) ||
         TakesCarry.match(StringRef(Text).split(".cc").first) ||
         Text.find(".reg") < Text.find('{');
}

void note(Act Kind, SourceLocation Where, SyncEffects &Result) {
  Result.HasBarrier |= Kind == Act::Barrier;
  Result.MeetsWarp |= Kind == Act::Warp;
  Result.Varies |= Kind == Act::Warp || Kind == Act::Differs;
  if (Kind < Act::Asynchronous)
    return;
  constexpr std::array Reasons{
      "it uses a named barrier, an asynchronous copy or another way of waiting",
      "it reads a clock or its place on the GPU, which a resume changes",
      "it turns an address into a number, which a resume could not correct",
      "it allocates on the stack",
      "it has PTX that may wait, or keep state of its own"};
  Result.Blocked = {Reasons[static_cast<size_t>(Kind) -
                            static_cast<size_t>(Act::Asynchronous)],
                    Where};
}

bool cannotChange(const Root &Memory) {
  return !Memory.Indirect && !Memory.Strays && Memory.Variable &&
         (Memory.Variable->hasAttr<CUDAConstantAttr>() ||
          Memory.Variable->getType().isConstQualified());
}

/// libcu++'s atomics have one, to get round a fault of the compiler's.
bool isEmptySleep(const Stmt &Call, const FunctionDecl &Callee) {
  return plainName(Callee) == "__nanosleep" &&
         isa<IntegerLiteral>(argumentsOf(Call).front()->IgnoreImpCasts()) &&
         cast<IntegerLiteral>(argumentsOf(Call).front()->IgnoreImpCasts())
             ->getValue()
             .isZero();
}

bool keepsOnlyLowBits(const BinaryOperator &Binary, const ASTContext &Context) {
  const bool Divides = Binary.getOpcode() == BO_Rem;
  if (!Divides && Binary.getOpcode() != BO_And)
    return false;
  const auto Mask = Binary.getRHS()->getIntegerConstantExpr(Context);
  return Mask && Mask->ule(256) && (!Divides || Mask->isPowerOf2());
}

/// Adds the addresses in Sum whose high bits reach only its high bits.
void addTerms(const Expr &Sum, llvm::DenseSet<const Stmt *> &Into) {
  for (SmallVector<const Expr *> Pending{&Sum}; !Pending.empty();) {
    const Expr *Next = Pending.pop_back_val()->IgnoreParens();
    const auto *Cast = dyn_cast<CastExpr>(Next);
    const auto *Binary = dyn_cast<BinaryOperator>(Next);
    const auto *Unary = dyn_cast<UnaryOperator>(Next);
    if (Cast && Cast->getCastKind() == CK_PointerToIntegral)
      Into.insert(Cast);
    else if (Cast)
      Pending.push_back(Cast->getSubExpr());
    else if (Binary && (Binary->isAdditiveOp() || Binary->isBitwiseOp()))
      Pending.append({Binary->getLHS(), Binary->getRHS()});
    else if (Unary && Unary->isArithmeticOp())
      Pending.push_back(Unary->getSubExpr());
  }
}

/// What Part loads or copies, or null.
const Expr *sourceOf(const Stmt &Part) {
  const FunctionDecl *Callee = calleeOf(Part);
  return Callee && Callee->isTrivial() && argumentsOf(Part).size() == 1
             ? argumentsOf(Part).front()
             : loadedBy(Part);
}

} // namespace

void operator|=(SyncEffects &Into, const SyncEffects &More) {
  Into.HasBarrier |= More.HasBarrier;
  Into.MeetsWarp |= More.MeetsWarp;
  Into.Varies |= More.Varies;
  Into.ReadsMemory |= More.ReadsMemory;
  if (Into.StoresPointer.isInvalid())
    Into.StoresPointer = More.StoresPointer;
  Into.Shared.insert_range(More.Shared);
  Into.Unlisted.insert_range(More.Unlisted);
  if (!Into.Blocked)
    Into.Blocked = More.Blocked;
}

bool isVote(const Stmt &Part) {
  const FunctionDecl *Callee = calleeOf(Part);
  return Callee != nullptr && actOf(*Callee) == Act::Barrier;
}

SyncEffects SyncEffectFinder::ownOf(const Stmt &Part,
                                    const FunctionDecl &Function) {
  SyncEffects Result;
  const SourceLocation Where = Part.getBeginLoc();
  // The toolkit keeps no address from one call to the next.
  const auto IsUsers = [&] { return !isFromToolkit(Function, Parsed); };
  if (const auto *Name = dyn_cast<DeclRefExpr>(&Part)) {
    const auto *Variable = dyn_cast<VarDecl>(Name->getDecl());
    if (Variable && isShared(*Variable))
      Result.Shared.insert(Variable);
  } else if (const auto *Assembly = dyn_cast<GCCAsmStmt>(&Part)) {
    const std::string Text = Assembly->getAsmString();
    Result.Varies = true;
    for (const StringRef Instruction : llvm::split(Text, ';'))
      note(actOf(Instruction), Where, Result);
    if (!Result.Blocked && IsUsers() && hidesState(*Assembly))
      note(Act::Assembly, Where, Result);
  } else if (const FunctionDecl *Callee = calleeOf(Part)) {
    if (const Act Kind = actOf(*Callee);
        (Kind != Act::Address && !isEmptySleep(Part, *Callee)) || IsUsers())
      note(Kind, Where, Result);
    const Role Known = roleOf(*Callee);
    // A lambda's captures are not among its arguments.
    Result.Varies |= Known == Role::FreshRead || Known == Role::DeviceHeap ||
                     asAtomic(Part) || isLambdaCallOperator(Callee);
    Result.ReadsMemory =
        !Callee->hasBody() && llvm::any_of(argumentsOf(Part), [](auto *Each) {
          return Each->getType()->isPointerType();
        });
  } else if (const auto *Binary = dyn_cast<BinaryOperator>(&Part)) {
    if (keepsOnlyLowBits(*Binary, *Parsed.Context))
      addTerms(*Binary->getLHS(), Masked);
  }
  if (exposesAddress(Part) && !Masked.contains(&Part) && !Result.Blocked &&
      IsUsers())
    note(Act::Address, Where, Result);
  if (isUnlisted(Part) || leadsToUnlisted(Part))
    Result.Unlisted.insert({cast<Expr>(&Part), &Function});
  Result.Varies |= isa<AtomicExpr>(Part);

  if (const Expr *Source = sourceOf(Part))
    if (const Root Memory = rootOfObject(*Source);
        !isLocal(Memory) && !cannotChange(Memory)) {
      Result.ReadsMemory = true;
      // That is how older code has a warp's threads work in step. libcu++'s
      // atomics read so only from a thread's own memory.
      if (Source->getType().isVolatileQualified() &&
          (IsUsers() ||
           !StringRef(qualifiedName(Function)).starts_with("cuda::")))
        note(Act::Warp, Where, Result);
    }
  if (storesPointer(Part, Function) && IsUsers())
    Result.StoresPointer = Where;
  return Result;
}

const SyncEffects &SyncEffectFinder::of(const FunctionDecl &Function) {
  const auto [Entry, IsNew] = WithCallees.try_emplace(&Function);
  if (!IsNew)
    return Entry->second;
  llvm::SetVector<const FunctionDecl *> Reached;
  Reached.insert(&Function);
  for (size_t Next = 0; Next < Reached.size(); ++Next) {
    const FunctionDecl &Each = *Reached[Next];
    if (actOf(Each) != Act::None)
      continue;
    const auto [Found, IsUnread] = Own.try_emplace(&Each);
    SyncEffects &Itself = Found->second;
    if (IsUnread)
      forEachStmt(Each, [&](const Stmt &Part) { Itself |= ownOf(Part, Each); });
    Entry->second |= Itself;
    const Facts &Known = Graph.factsOn(Each);
    for (const CallSite &Site :
         llvm::concat<const CallSite>(Known.Calls, Known.IndirectCalls))
      Reached.insert(Site.Callee);
  }
  return Entry->second;
}

SyncEffects SyncEffectFinder::ofNode(const Stmt &Part,
                                     const FunctionDecl &Function) {
  SyncEffects Result = ownOf(Part, Function);
  const auto Add = [&](const FunctionDecl *Callee) {
    if (Callee && roleOf(*Callee) == Role::Ordinary && Callee->hasBody(Callee))
      Result |= of(*Callee);
  };
  const auto Destroy = [&](QualType Type) {
    if (const auto *Class =
            Type->getBaseElementTypeUnsafe()->getAsCXXRecordDecl();
        Class && Class->hasDefinition())
      Add(Class->getDestructor());
  };
  Add(calleeOf(Part));
  if (isa<CallExpr>(Part))
    for (const CallSite &Site : Graph.factsOn(Function).IndirectCalls)
      if (Site.Site == &Part)
        Add(Site.Callee);
  if (const auto *Temporary = dyn_cast<CXXBindTemporaryExpr>(&Part))
    Destroy(Temporary->getType());
  if (const auto *Declarations = dyn_cast<DeclStmt>(&Part))
    for (const Decl *Each : Declarations->decls())
      if (const auto *Variable = dyn_cast<VarDecl>(Each))
        Destroy(Variable->getType());
  return Result;
}

SyncEffects SyncEffectFinder::of(const Stmt *Code,
                                 const FunctionDecl &Function) {
  SyncEffects Result;
  forEachStmt(Code,
              [&](const Stmt &Part) { Result |= ofNode(Part, Function); });
  return Result;
}

} // namespace interruptify
