#include "Library.h"

#include "llvm/Support/Regex.h"

using namespace clang;

namespace interruptify {
namespace {

struct Rule {
  llvm::Regex Pattern;
  Role Meaning;
};

template <size_t N>
Role firstMatch(const std::array<Rule, N> &Rules, StringRef Text) {
  for (const Rule &Candidate : Rules)
    if (Candidate.Pattern.match(Text))
      return Candidate.Meaning;
  return Role::Ordinary;
}

Rule whole(const Twine &Pattern, Role Meaning) {
  return {llvm::Regex(("^(" + Pattern + ")$").str()), Meaning};
}

Role roleByName(StringRef Name) {
  static const std::array Rules{
      whole("cooperative_groups::(multi_)?grid_group::(sync|barrier_.*)|"
            "cooperative_groups::details::((multi_)?grid::(sync|barrier_.*)|"
            "sync_grids.*)|cudaCGSynchronize(Grid)?",
            Role::GridSync),
      whole("cooperative_groups::thread_group::sync", Role::AnyGroupSync),
      // These switch over every kind of group.
      whole("cooperative_groups::thread_group::.*|__assert_?fail",
            Role::Harmless),
      // This works only inside a graph, where no gate is armed.
      whole("cudaGraphSetConditional", Role::Harmless),
      whole("__threadfence(_system|_cluster)?|__nanosleep|__nv_atomic_thread_"
            "fence",
            Role::Fence),
      whole("cooperative_groups::(this_cluster|cluster_group::.*)|"
            "__cluster.*|__nvvm_(read_ptx_sreg|barrier)_.*cluster.*",
            Role::Clusters),
      whole("cuda(Launch|GetParameterBuffer|Graph|Memcpy|Memset).*",
            Role::DeviceLaunch),
      whole("cudaGridDependencySynchronize|"
            "cudaTriggerProgrammaticLaunchCompletion",
            Role::DependentLaunch),
      whole("malloc|free|cudaMalloc|cudaFree|__nv_aligned_device_malloc",
            Role::DeviceHeap),
      whole("surf(1D|2D|3D|Cubemap).*", Role::Surfaces),
      whole("tex(1D|2D|3D|Cubemap).*", Role::Textures),
      whole("v?printf", Role::Printf),
      whole("atomic[A-Z].*|__[a-z]*Atomic.*|__nv_atomic_.*|__nvvm_atom_.*|"
            "__sync_.*|__(c11_)?atomic_.*|__ld(ca|cg|cs|cv|lu)",
            Role::FreshRead)};
  return firstMatch(Rules, Name);
}

} // namespace

Role roleOf(const FunctionDecl &Function) {
  if (Function.isReplaceableGlobalAllocationFunction())
    return Role::DeviceHeap;
  // Libraries declare these for themselves.
  const bool IsOfDriver =
      Function.isExternC() && !Function.isDefined() &&
      llvm::is_contained({"__assertfail", "vprintf"}, plainName(Function));
  if (!IsOfDriver &&
      llvm::none_of(Function.redecls(),
                    [](const Decl *Each) { return isInSystemHeader(*Each); }) &&
      Function.getBuiltinID() == 0)
    return Role::Ordinary;
  // The same few functions are asked about again and again.
  thread_local llvm::StringMap<Role> Known;
  const auto [Entry, IsNew] = Known.try_emplace(qualifiedName(Function));
  if (IsNew)
    Entry->second = roleByName(Entry->first());
  return Entry->second;
}

Role roleOf(const GCCAsmStmt &Assembly) {
  const auto Instruction = [](const Twine &Names, Role Meaning) {
    return Rule{llvm::Regex(("(^|[^[:alnum:]_.])(" + Names + ")").str()),
                Meaning};
  };
  static const std::array Rules{
      Instruction(
          "barrier\\.cluster|%n?cluster|clusterlaunchcontrol|mapa|getctarank",
          Role::Clusters),
      Instruction("griddepcontrol", Role::DependentLaunch),
      Instruction("(suld|sust|sured)\\.", Role::Surfaces),
      Instruction("(tex|tld4)\\.", Role::Textures),
      // Other blocks cannot write shared memory, and ld.nc may not change.
      Instruction("(ld|atom)[[:alnum:]_.:]*\\.(shared|nc|param|const|local)",
                  Role::Harmless),
      Instruction("(ldu?|multimem\\.ld_reduce|atom)\\.", Role::FreshRead),
      Instruction("call[.( \t]", Role::UnseenCode),
      Instruction("membar|fence|nanosleep", Role::Fence)};
  const std::string Text = Assembly.getAsmString();
  // One statement may hold several instructions. Take the most telling.
  Role Result = Role::Ordinary;
  for (const StringRef Part : llvm::split(Text, ';')) {
    const Role Found = firstMatch(Rules, Part);
    if (Found > Role::Harmless && (Result == Role::Ordinary || Found < Result))
      Result = Found;
  }
  return Result;
}

bool branches(const GCCAsmStmt &Assembly) {
  static const llvm::Regex Branch("(^|[^[:alnum:]_.])br[ax][^[:alnum:]_]");
  return Branch.match(Assembly.getAsmString());
}

std::optional<FindingKind> findingFor(Role Kind) {
  switch (Kind) {
  case Role::GridSync:
    return FindingKind::GridSync;
  case Role::Clusters:
    return FindingKind::Clusters;
  case Role::DeviceLaunch:
    return FindingKind::DeviceLaunch;
  case Role::DependentLaunch:
    return FindingKind::DependentLaunch;
  case Role::DeviceHeap:
    return FindingKind::DeviceHeap;
  case Role::Surfaces:
    return FindingKind::Textures;
  case Role::UnseenCode:
    return FindingKind::UnseenCode;
  default:
    return std::nullopt;
  }
}

bool isInCooperativeGroups(const NamedDecl &Named) {
  return StringRef(qualifiedName(Named)).starts_with("cooperative_groups::");
}

bool isGridGroup(QualType Type) {
  if (Type->isPointerType())
    Type = Type->getPointeeType();
  const CXXRecordDecl *Class = Type->getAsCXXRecordDecl();
  return Class != nullptr && plainName(*Class).ends_with("grid_group") &&
         isInCooperativeGroups(*Class);
}

} // namespace interruptify
