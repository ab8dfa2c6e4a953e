// What a kernel does, over everything that it can call.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_REACH_H
#define INTERRUPTIFY_LIB_ANALYSIS_REACH_H

#include "Facts.h"
#include "FieldUse.h"
#include "SourceMap.h"
#include "Waits.h"

namespace interruptify {

/// Where calls through pointers and virtual calls may go.
struct IndirectTargets {
  /// Named in the initialisers of global variables.
  std::vector<const clang::FunctionDecl *> InTables;
  std::vector<const clang::CXXMethodDecl *> Virtual;
};

struct Reach {
  std::map<FindingKind, Finding> Findings;
  /// cuint::KernelUse bits.
  unsigned Uses = 0;
  uint64_t CodeHash = 0;
  FieldUse Fields;
};

/// Remembers each function's facts from kernel to kernel.
class ReachAnalysis {
public:
  ReachAnalysis(const ParsedPass &Pass, const SourceMap &Places,
                const IndirectTargets &Indirect)
      : Parsed(Pass), Map(Places), Targets(Indirect) {}

  Reach analyse(const clang::FunctionDecl &Kernel);

private:
  struct Node {
    Facts Own;
    FieldUse Fields;
    /// 0 for a function of the toolkit or the standard library, which may be
    /// upgraded between a stop and its resume.
    uint64_t Hash = 0;
  };

  const Node &nodeFor(const clang::FunctionDecl &Function);
  void addIndirectCalls(Facts &Own) const;

  const ParsedPass &Parsed;
  const SourceMap &Map;
  const IndirectTargets &Targets;
  WaitFinder Waits;
  std::map<const clang::FunctionDecl *, Node> Nodes;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_REACH_H
