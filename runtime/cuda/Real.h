// For each CUDA function f in Calls.def, declares real::f, which is CUDA's, and
// wrap::f, which the program gets. Both have the type in the toolkit's header,
// so a wrapper with another signature does not compile.
#ifndef CUINT_CUDA_REAL_H
#define CUINT_CUDA_REAL_H

#include "cuda/Toolkit.h"

// nvcc's generated code calls these. Their headers are for that code alone.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
void __cudaRegisterFunction(void **, const char *, char *, const char *, int,
                            uint3 *, uint3 *, dim3 *, dim3 *, int *);
void __cudaRegisterVar(void **, char *, char *, const char *, int, size_t, int,
                       int);
void __cudaRegisterManagedVar(void **, void **, char *, const char *, int,
                              size_t, int, int);
char __cudaInitModule(void **);
cudaError_t __cudaGetKernel(cudaKernel_t *, const void *);
cudaError_t __cudaLaunchKernel(cudaKernel_t, dim3, dim3, void **, size_t,
                               cudaStream_t);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
// NOLINTBEGIN(bugprone-macro-parentheses): these declare names
#define CUINT_DECLARE(Model, Name)                                             \
  namespace cuint::real {                                                      \
  decltype(::Model) Name asm("__real_" #Name);                                 \
  }                                                                            \
  namespace cuint::wrap {                                                      \
  decltype(::Model) Name asm("__wrap_" #Name);                                 \
  }
#define CUINT_CALL(Name) CUINT_DECLARE(Name, Name)
#define CUINT_STREAM_CALL(Name, Suffix)                                        \
  CUINT_DECLARE(Name, Name) CUINT_DECLARE(Name, Name##Suffix)
// One build of the runtime serves all toolkits, so a function that some of them
// lack is weak. Its real::f is then null.
#define CUINT_MAY_LACK(Name)                                                   \
  namespace cuint::real {                                                      \
  decltype(Name) Name __attribute__((weak));                                   \
  }
#define CUINT_OLD_CALL(Name, Model)                                            \
  CUINT_DECLARE(Model, Name) CUINT_MAY_LACK(Name)
#define CUINT_OTHER_CALL(Name, Class)
#define CUINT_HOST_CALL(Name)
#include "intercept/Calls.def"
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
CUINT_MAY_LACK(__cudaGetKernel)
CUINT_MAY_LACK(__cudaLaunchKernel)
CUINT_MAY_LACK(__cudaLaunchKernel_ptsz)
CUINT_MAY_LACK(cudaLaunchHostFunc_v2)
CUINT_MAY_LACK(cudaLaunchHostFunc_v2_ptsz)
CUINT_MAY_LACK(cudaStreamBeginCaptureToGraph)
CUINT_MAY_LACK(cudaStreamBeginCaptureToGraph_ptsz)
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
#undef CUINT_MAY_LACK
#undef CUINT_DECLARE
#pragma GCC diagnostic pop

// NOLINTEND(bugprone-macro-parentheses)

namespace cuint {

/// Whether the program's CUDA runtime has the function.
template <typename Function> bool isLinked(Function *Real) {
  return Real != nullptr;
}

} // namespace cuint

#endif // CUINT_CUDA_REAL_H
