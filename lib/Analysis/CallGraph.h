// The device functions of one translation unit, and who calls whom.
//
// A call through a pointer is taken to reach every function of the file whose
// address is taken and whose parameters fit. A virtual call reaches every
// overrider. The kernel gets the worst of their verdicts. With relocatable
// device code, which CMake calls separable compilation, other files can add
// targets, so the call is a doubt.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_CALLGRAPH_H
#define INTERRUPTIFY_LIB_ANALYSIS_CALLGRAPH_H

#include "Facts.h"

#include <map>

namespace interruptify {

class CallGraph {
public:
  explicit CallGraph(Surroundings &Around) : Unit(Around) {}

  const Facts &factsOn(const clang::FunctionDecl &Function);

  using Visitor =
      llvm::function_ref<void(const Frame &Callee, const clang::Stmt *Site)>;
  /// Site is null where there is no call expression, as for a destructor.
  void forEachCallee(const Frame &Caller, Visitor Visit);

  /// Start and all that it can call, each once, nearest first.
  std::vector<Frame> framesFrom(const Frame &Start);

private:
  using Edge = std::pair<Frame, const clang::Stmt *>;

  Surroundings &Unit;
  std::map<const clang::FunctionDecl *, Facts> Known;
  std::map<Frame, std::vector<Edge>> Edges;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_CALLGRAPH_H
