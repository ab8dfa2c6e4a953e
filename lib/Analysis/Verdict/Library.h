// What the toolkit's functions and PTX instructions mean for interruption.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_VERDICT_LIBRARY_H
#define INTERRUPTIFY_LIB_ANALYSIS_VERDICT_LIBRARY_H

#include "../Walk.h"

#include "interruptify/Analysis/Finding.h"

namespace interruptify {

enum class Role : uint8_t {
  /// Nothing is known by name: its body tells.
  Ordinary,
  /// Does nothing that matters here, whatever its body suggests.
  Harmless,
  GridSync,
  /// thread_group::sync, which is a grid sync if the group is a grid.
  AnyGroupSync,
  Clusters,
  DeviceLaunch,
  DependentLaunch,
  DeviceHeap,
  Surfaces,
  Textures,
  /// A call that is written in PTX.
  UnseenCode,
  Printf,
  /// Reads memory afresh each time, so it can see another block's writes.
  FreshRead,
  /// Makes later plain reads fresh.
  Fence,
};

Role roleOf(const clang::FunctionDecl &Function);
Role roleOf(const clang::GCCAsmStmt &Assembly);

bool branches(const clang::GCCAsmStmt &Assembly);

/// The finding that a use of such a thing is, by itself.
std::optional<FindingKind> findingFor(Role Kind);

bool isInCooperativeGroups(const clang::NamedDecl &Named);
bool isGridGroup(clang::QualType Type);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_VERDICT_LIBRARY_H
