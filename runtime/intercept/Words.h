// For wrappers that pass their arguments on without knowing the signature. The
// function must have no floating-point parameter and no result of more than a
// word, and fill no more than sixteen words of registers and stack.
#ifndef CUINT_INTERCEPT_WORDS_H
#define CUINT_INTERCEPT_WORDS_H

#include <cstdint>

namespace cuint {

using Word = uintptr_t;

#define CUINT_WORDS(Each)                                                      \
  Each A, Each B, Each C, Each D, Each E, Each F, Each G, Each H, Each I,      \
      Each J, Each K, Each L, Each M, Each N, Each O, Each P

} // namespace cuint

#endif // CUINT_INTERCEPT_WORDS_H
