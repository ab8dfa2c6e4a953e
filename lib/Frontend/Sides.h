// Clang leaves a __device__ function out of overload resolution in host code,
// and the other way round. nvcc chooses first, and checks the side only of a
// call that is run. So a concept or a trait could be false for Clang alone.
#ifndef INTERRUPTIFY_LIB_FRONTEND_SIDES_H
#define INTERRUPTIFY_LIB_FRONTEND_SIDES_H

namespace clang {
class Sema;
} // namespace clang

namespace interruptify {

/// Lets Actions see the functions of both sides while it substitutes template
/// arguments into a signature, an alias or a constraint.
void ignoreSidesInSubstitutions(clang::Sema &Actions);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_FRONTEND_SIDES_H
