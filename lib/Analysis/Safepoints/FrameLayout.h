// What a frame holds at one position, and how large that makes it. This is part
// of the checkpoint format, and cuint/state.cuh lays it out.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_FRAMELAYOUT_H
#define INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_FRAMELAYOUT_H

#include "Scope.h"

namespace interruptify {

/// Some parts of one variable.
struct Kept {
  const Local *Variable;
  Parts Which;
  bool IsLate = false;
};

struct PositionLayout {
  SavedState State;
  unsigned PointerWords = 0;
  /// The size and alignment of each run of bytes, by instance.
  std::map<const clang::DeclContext *,
           std::vector<std::pair<uint64_t, uint64_t>>>
      Runs;
  /// If so, the rest is not set.
  std::optional<Obstacle> Blocked;
};

PositionLayout layOut(llvm::ArrayRef<Kept> Contents, const Scope &Around);

/// Those that a pointer saved in Around may lead to. None if one has no name.
std::optional<std::vector<std::string>> targetsIn(const Scope &Around);

/// Leaves the selector empty.
FrameShape shapeOf(const clang::FunctionDecl &Kernel, unsigned PointerWords,
                   const std::map<unsigned, PositionLayout> &ByPosition,
                   llvm::StringRef SharedOrder);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_FRAMELAYOUT_H
