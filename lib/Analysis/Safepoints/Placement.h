// From the instances of one kernel to its safepoints.
//
// In a loop without barriers or warp collectives, each thread stops at its own
// trip. If the kernel has shared memory, or its threads meet later, those that
// have finished wait at a join after the loop, and are saved there. In any
// other loop all threads of a block must take the same trips, and the block
// votes.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_PLACEMENT_H
#define INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_PLACEMENT_H

#include "../SourceMap.h"
#include "../Verdict/Waits.h"
#include "Route.h"

namespace interruptify {

/// A call in which a thread can stop, in one instance of its caller.
struct RoutedCall {
  const clang::FunctionDecl *Caller;
  const clang::FunctionDecl *Target;
  Entrance Gives;
};

/// The positions of one function in the source.
struct Placed {
  std::vector<Span> Spans;
  std::map<unsigned, PositionLayout> Layouts;
  std::vector<RoutedCall> Calls;
  std::vector<Miss> Misses;
  unsigned Loops = 0;
  unsigned PointerWords = 0;
};

class SafepointAnalysis {
public:
  /// Architecture is the value of __CUDA_ARCH__.
  SafepointAnalysis(Surroundings &Around, const SourceMap &Places,
                    unsigned Architecture);

  /// For a kernel in which the gate's analysis has found nothing in doubt.
  /// Symbols has the mangled name of each instance.
  Safepoints analyse(const clang::FunctionDecl &Written,
                     llvm::ArrayRef<const clang::FunctionDecl *> Instances,
                     llvm::ArrayRef<std::string> Symbols);

  /// For a kernel or a function that one calls. It does not ask obstacleIn().
  Placed place(const clang::FunctionDecl &Written,
               llvm::ArrayRef<const clang::FunctionDecl *> Instances,
               const Entrance &Given, bool HasShared, bool FollowsCalls);
  /// Functions are those of its callees that have positions.
  std::optional<Obstacle>
  obstacleIn(const clang::FunctionDecl &Kernel,
             llvm::ArrayRef<const clang::FunctionDecl *> Functions = {});
  /// Raises Layout, a cuint::SharedLayout, to what Kernel needs, and returns
  /// the order of its variables.
  std::string describeShared(const clang::FunctionDecl &Kernel,
                             unsigned &Layout);
  Miss missOf(const Obstacle &Why) const;

  Toolbox &tools() { return Tools; }
  CallGraph &graph() { return Graph; }

private:
  Surroundings &Unit;
  const SourceMap &Map;
  bool HasThreadBarriers;
  CallGraph Graph;
  WaitFinder Waits;
  Toolbox Tools;
};

/// Sets where a kernel's registers can be limited.
void findHead(const clang::FunctionDecl &Written, Safepoints &Result);
/// Returns a FrameShape's selector.
std::string selectorOf(const clang::FunctionDecl &Kernel);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_PLACEMENT_H
