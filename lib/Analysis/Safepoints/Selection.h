// Decides which loops can have a safepoint as far as other threads are
// concerned, and where a block's threads wait for each other.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_SELECTION_H
#define INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_SELECTION_H

#include "Outline.h"
#include "Toolbox.h"
#include "Uniformity.h"

namespace interruptify {

class Selection {
public:
  /// With WithCalls, a statement with a long call can have a position too.
  Selection(Toolbox &Shared, const Entrance &Start, bool UsesSharedMemory,
            bool WithCalls)
      : Tools(Shared), Given(Start),
        HasShared(UsesSharedMemory && Start.MayMeet), FollowsCalls(WithCalls) {}

  /// Sets the positions in Body, afresh. Loops that are refused get none.
  void choose(Node &Body);
  void refuse(const Node &Loop, Obstacle Why);

  /// In the order of the text.
  const std::map<unsigned, Obstacle> &refusals() const { return Refused; }

  const Uniformity &uniformityIn(const clang::FunctionDecl &Kernel,
                                 bool TrustsLoads);

private:
  const SyncEffects &syncEffectsOf(const Node &Whole);

  bool isUniform(const Node &Control);
  bool isShort(const Node &Loop);
  bool othersMeetAfter(llvm::ArrayRef<Node *> Path);
  std::optional<Obstacle> whyNotAllReach(llvm::ArrayRef<Node *> Path);
  void chooseLoop(llvm::ArrayRef<Node *> Path);
  std::optional<Obstacle> whyCannotMeet(llvm::ArrayRef<Node *> Path);
  void visit(llvm::SmallVectorImpl<Node *> &Path);

  Toolbox &Tools;
  const Entrance &Given;
  bool HasShared;
  bool FollowsCalls;
  /// A callee that waits for other threads has been chosen, and must be the
  /// last.
  bool IsSealed = false;
  /// Loops are counted whether or not they get a position.
  unsigned LoopsSeen = 0;
  llvm::DenseMap<const Node *, unsigned> Numbers;
  std::map<unsigned, Obstacle> Refused;
  std::map<const Node *, SyncEffects> Syncs;
  std::map<std::pair<const clang::FunctionDecl *, bool>, Uniformity> Uniform;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_SELECTION_H
