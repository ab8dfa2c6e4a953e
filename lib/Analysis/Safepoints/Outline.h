// A kernel's statements down to its outermost loops, for all its instances at
// once: they share one text, so they must share every decision.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_OUTLINE_H
#define INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_OUTLINE_H

#include "KernelText.h"

#include "interruptify/Analysis/Safepoints.h"

namespace interruptify {

/// A statement as one instance has it.
struct Twin {
  const clang::Stmt *Code;
  const clang::FunctionDecl *Kernel;
};
using Twins = llvm::SmallVector<Twin, 2>;

struct Node {
  enum Shape : uint8_t { Block, Branch, Loop, Other };

  Shape Is = Other;
  /// In the template, if there is one. These are without attributes.
  const clang::Stmt *Written = nullptr;
  Twins Each;
  const clang::LoopHintAttr *Hint = nullptr;
  /// A block's statements, or a branch's arms.
  std::vector<Node> Parts;
  Gap Begin;
  Gap End;

  /// For a loop with a safepoint, or a statement with a call that leads to one.
  /// Positions rise in the order of the text.
  unsigned Position = 0;
  /// For such a call: its callee, and not this function, sees to the other
  /// threads.
  bool CalleeMeets = false;
  Stopping Stops = Stopping::Alone;
  /// The position of the join that follows it, if one does.
  unsigned Join = 0;
  /// The last position in it, its join included; 0 if it has none.
  unsigned Last = 0;
};

Node outlineOf(const clang::FunctionDecl &Written,
               llvm::ArrayRef<const clang::FunctionDecl *> Instances,
               const KernelText &Text);

/// The same part of each of Whole, where it has one.
template <typename Class, typename Getter>
Twins partOfEach(const Twins &Whole, Getter Get) {
  Twins Found;
  for (const auto &[Code, Kernel] : Whole)
    if (const clang::Stmt *Part = Get(*llvm::cast<Class>(Code)))
      Found.push_back({Part, Kernel});
  return Found;
}

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_SAFEPOINTS_OUTLINE_H
