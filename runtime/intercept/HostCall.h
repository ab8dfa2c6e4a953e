// For the wrappers of functions that are not CUDA's.
#ifndef CUINT_INTERCEPT_HOSTCALL_H
#define CUINT_INTERCEPT_HOSTCALL_H

// The wrapper is weak, since a program may have one of its own, as for mocks.
// NOLINTBEGIN(bugprone-macro-parentheses): these declare names
#define CUINT_HOST_WRAPPER(Result, Name, Symbol, Parameters)                   \
  namespace wrap {                                                             \
  Result Name Parameters asm("__wrap_" Symbol) __attribute__((weak));          \
  }                                                                            \
  Result wrap::Name Parameters

/// Like CUINT_HOST_WRAPPER, and also declares real::Name for the original.
#define CUINT_WRAP_HOST(Result, Name, Symbol, Parameters)                      \
  namespace real {                                                             \
  Result Name Parameters asm("__real_" Symbol);                                \
  }                                                                            \
  CUINT_HOST_WRAPPER(Result, Name, Symbol, Parameters)
// NOLINTEND(bugprone-macro-parentheses)

#endif // CUINT_INTERCEPT_HOSTCALL_H
