// The text that gives a kernel its safepoints: the macros of
// cuint/safepoint.cuh.
#ifndef INTERRUPTIFY_LIB_REWRITE_SAFEPOINTS_H
#define INTERRUPTIFY_LIB_REWRITE_SAFEPOINTS_H

#include "interruptify/Analysis/Safepoints.h"

namespace interruptify {

/// It takes the gate's place.
constexpr llvm::StringLiteral FrameText = " CUINT_GATE_AND_FRAME(";

/// Appends to the text that goes in at each offset. The kernel's body starts at
/// BodyStart.
void addSafepoints(const Safepoints &Stops, unsigned BodyStart,
                   std::map<unsigned, std::string> &Insertions);
void addSafepoints(const Callee &Edits, unsigned BodyStart,
                   std::map<unsigned, std::string> &Insertions);

/// The length of each piece that addSafepoints() has put in Text, by its
/// offset.
std::map<unsigned, unsigned> findSafepoints(llvm::StringRef Text);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_REWRITE_SAFEPOINTS_H
