// Finds loops whose end depends on memory that another block or the host may
// change. It errs towards finding one: a kernel that is wrongly left alone only
// loses its protection, while one that is wrongly interrupted hangs.
//
// may-wait follows each read that can see another block's writes to the exits
// of each loop, goto and recursion. Such reads are volatile loads, atomics of
// every spelling, PTX loads, and plain loads after a fence or in a loop that
// nothing else could end. Barriers, latches and semaphores wider than a block
// count too.
//
// These do not count:
//
// - a spin on shared memory, also through a function's parameters;
// - a compare-and-swap that compares with what it last saw, and ends the loop
//   when it succeeds. Its values may pass through a union, and it may be behind
//   a function that only returns it;
// - a compare-and-swap that goes on to another word when it fails: to the one
//   that it has found, as in a list or a union-find, or to the next slot of a
//   hash table, if finding its own key ends the loop too;
// - a work counter, or a last-block ticket;
// - an atomicAdd of a computed real, as to a histogram;
// - a function that only appends to a list, even if it gives its place back
//   when the list is full.
//
// Some loops that are safe do count: a lock in global memory, a loop with a
// fence whose bound is in global memory, and a retry loop that is written in
// PTX.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_VERDICT_WAITS_H
#define INTERRUPTIFY_LIB_ANALYSIS_VERDICT_WAITS_H

#include "Effects.h"

namespace interruptify {

class WaitFinder {
public:
  explicit WaitFinder(CallGraph &Calls) : Graph(Calls), Finder(Calls) {}

  /// The first wait in the function itself; invalid if it has none.
  clang::SourceLocation findWait(const Frame &Context);

private:
  bool waitsAt(const clang::Stmt &Part, const Frame &Context);
  bool recurses(const clang::Stmt &Part, const Frame &Context);

  CallGraph &Graph;
  EffectFinder Finder;
  std::map<Frame, clang::SourceLocation> Known;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_VERDICT_WAITS_H
