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
  Selection(Toolbox &Shared, bool UsesSharedMemory)
      : Tools(Shared), HasShared(UsesSharedMemory) {}

  /// Sets the positions in Body, afresh. Loops that are refused get none.
  void choose(Node &Body);
  void refuse(const Node &Loop, Obstacle Why);

  /// In the order of the text.
  const std::map<unsigned, Obstacle> &refusals() const { return Refused; }

private:
  const SyncEffects &syncEffectsOf(const Node &Whole);
  const Uniformity &uniformityIn(const clang::FunctionDecl &Kernel,
                                 bool TrustsLoads);
  bool isUniform(const Node &Control);
  bool isShort(const Node &Loop);
  bool othersMeetAfter(llvm::ArrayRef<Node *> Path);
  std::optional<Obstacle> whyNotAllReach(llvm::ArrayRef<Node *> Path);
  void chooseLoop(llvm::ArrayRef<Node *> Path);
  void visit(llvm::SmallVectorImpl<Node *> &Path);

  Toolbox &Tools;
  bool HasShared;
  /// Loops are counted whether or not they get a position.
  unsigned LoopsSeen = 0;
  llvm::DenseMap<const Node *, unsigned> Numbers;
  std::map<unsigned, Obstacle> Refused;
  std::map<const Node *, SyncEffects> Syncs;
  std::map<std::pair<const clang::FunctionDecl *, bool>, Uniformity> Uniform;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_SELECTION_H
