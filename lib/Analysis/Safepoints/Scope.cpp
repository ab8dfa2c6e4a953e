#include "Scope.h"

using namespace clang;

namespace interruptify {
namespace {

bool hasOneType(const Local &Variable) {
  return llvm::all_of(Variable.Each, [&](const VarDecl *Each) {
    return ASTContext::hasSameType(Each->getType(),
                                   Variable.Each.front()->getType());
  });
}

} // namespace

std::string describe(const VarDecl &Variable) {
  std::string Name;
  llvm::raw_string_ostream(Name) << Variable;
  return "its variable '" + Name + "'";
}

Parts changesTo(const Local &Variable, const UsesByPlace &Uses) {
  const VarDecl &First = *Variable.Each.front();
  Parts Changed;
  if (isAlias(First))
    return Changed;
  if (const auto Found = Uses.find(placeOf(Variable)); Found != Uses.end())
    Changed = Found->second.Writes;
  if (Variable.Overall.Escapes || (!hasOneType(Variable) && !Changed.empty()))
    Changed.add(FieldPath());
  return Changed;
}

Parts everRead(const Local &Variable, const Parts &Which) {
  return Variable.Overall.IsWatched || isAlias(*Variable.Each.front()) ||
                 !hasOneType(Variable)
             ? Which
             : Which.within(Variable.Overall.Reads);
}

Scope::Scope(Toolbox &Shared, const Twins &Bodies, const Entrance &Given)
    : Tools(&Shared) {
  Overall = std::make_shared<const UsesByPlace>(usesIn(Bodies));
  std::map<SourceLocation, SmallVector<const VarDecl *>> Parameters;
  for (const Twin &Body : Bodies)
    for (const ParmVarDecl *Each : Body.Kernel->parameters())
      Parameters[Each->getLocation()].push_back(Each);
  llvm::DenseSet<SourceLocation> Seen;
  for (const Twin &Body : Bodies)
    for (const ParmVarDecl *Each : Body.Kernel->parameters())
      if (Seen.insert(Each->getLocation()).second)
        declare(Parameters[Each->getLocation()],
                Given.Stale.count(Each->getLocation()) == 0);
}

UsesByPlace Scope::usesIn(const Twins &Code) const {
  UsesByPlace Found;
  for (const auto &[Part, Kernel] : Code)
    for (const auto &[Variable, How] : Tools->Uses.in(Part, *Kernel))
      Found[Variable->getLocation()] |= How;
  return Found;
}

bool Scope::canRepeat(const Twins &Code) const {
  if (!llvm::all_of(Code, [&](const Twin &Each) {
        return Tools->Purity.isPure(Each.Code, *Each.Kernel);
      }))
    return false;
  const UsesByPlace Uses = usesIn(Code);
  return llvm::none_of(Locals, [&](const Local &Each) {
    const auto Found = Uses.find(placeOf(Each));
    return Found != Uses.end() && !Found->second.Reads.empty() &&
           !Each.Stale.empty();
  });
}

void Scope::repeat(const Twins &Code) {
  restore([&](const Local &Variable) {
    return !Code.empty() && llvm::all_of(Code, [&](const Twin &Each) {
      return llvm::is_contained(Variable.Each, variableSetBy(Each.Code));
    });
  });
}

void Scope::restore(llvm::function_ref<bool(const Local &)> Test) {
  for (Local &Each : Locals)
    if (!isAlias(*Each.Each.front()) && Test(Each))
      Each.Stale = changesTo(Each, {});
}

void Scope::passOver(const Twins &Code) {
  const UsesByPlace Uses = usesIn(Code);
  for (Local &Each : Locals)
    Each.Stale.add(changesTo(Each, Uses));
}

void Scope::hide(StringRef Name) {
  for (Local &Each : Locals)
    Each.IsHidden |= plainName(*Each.Each.front()) == Name;
}

void Scope::declare(ArrayRef<const VarDecl *> Each, bool IsRepeated) {
  Local New{{Each.begin(), Each.end()}, {}, {}, false};
  if (const auto Found = Overall->find(placeOf(New)); Found != Overall->end())
    New.Overall = Found->second;
  if (llvm::any_of(Each, [&](const VarDecl *Variable) {
        return !isa<ParmVarDecl>(Variable) &&
               Tools->Uses.pointsAtItself(*Variable);
      }))
    New.Overall.IsWatched = New.Overall.Escapes = true;
  New.Stale = changesTo(New, {});
  if (!IsRepeated)
    New.Stale.add(FieldPath());
  Locals.push_back(std::move(New));
}

} // namespace interruptify
