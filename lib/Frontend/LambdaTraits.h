// nvcc's built-in traits of extended lambdas, which Clang lacks.
#ifndef INTERRUPTIFY_LIB_FRONTEND_LAMBDATRAITS_H
#define INTERRUPTIFY_LIB_FRONTEND_LAMBDATRAITS_H

namespace clang {
class Sema;
} // namespace clang

namespace interruptify {

/// The preamble turns each trait into a call of a template that returns false.
/// This makes an instance return true where nvcc's trait holds.
void answerLambdaTraits(clang::Sema &Actions);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_FRONTEND_LAMBDATRAITS_H
