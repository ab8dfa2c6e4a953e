// What a kernel does, over everything that it can call.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_REACH_H
#define INTERRUPTIFY_LIB_ANALYSIS_REACH_H

#include "Record/FieldUse.h"
#include "SourceMap.h"
#include "Verdict/Waits.h"

namespace interruptify {

struct Reach {
  std::map<FindingKind, Finding> Findings;
  /// cuint::KernelUse bits.
  unsigned Uses = 0;
  uint64_t CodeHash = 0;
  FieldUse Fields;
  /// The functions that it calls in other files.
  llvm::SetVector<const clang::FunctionDecl *> Imports;
  /// It synchronises a group that may be the grid, if a caller says so.
  bool SyncsAnyGroup = false;
  /// The kernel and all that it can call.
  std::vector<const clang::FunctionDecl *> Functions;
  /// Those of them that it can call through a pointer or a virtual table.
  llvm::SetVector<const clang::FunctionDecl *> IndirectTargets;
};

/// Remembers each function's facts from kernel to kernel.
class ReachAnalysis {
public:
  ReachAnalysis(Surroundings &Around, const SourceMap &Places)
      : Unit(Around), Map(Places), Graph(Around), Waits(Graph) {}

  Reach analyse(const clang::FunctionDecl &Kernel);
  /// For the record of a system header's kernel. It looks for no waits, and
  /// trusts the toolkit's own code to use only what its arguments lead to.
  Reach analyseLibrary(const clang::FunctionDecl &Kernel);

private:
  struct Summary {
    FieldUse Fields;
    /// 0 for a function of the toolkit or the standard library, which may be
    /// upgraded between a stop and its resume.
    uint64_t Hash = 0;
  };

  const Summary &summaryOf(const clang::FunctionDecl &Function);
  /// Fills in all of Result that checkpoints depend on.
  void identify(const clang::FunctionDecl &Kernel, Reach &Result);
  void listFunctions(const clang::FunctionDecl &Kernel, Reach &Result);

  Surroundings &Unit;
  const SourceMap &Map;
  CallGraph Graph;
  WaitFinder Waits;
  std::map<const clang::FunctionDecl *, Summary> Summaries;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_REACH_H
