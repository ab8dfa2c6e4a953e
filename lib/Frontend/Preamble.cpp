#include "Preamble.h"

namespace interruptify {

// Names are reserved ones, which no -D of the user's can change.
llvm::StringRef preambleText() {
  return R"cuda(
#pragma clang system_header

// These choose their compiler once, and must see Clang.
#if __has_include(<cuda/__cccl_config>)
#include <cuda/__cccl_config>
#endif
#if __has_include(<nv/target>)
#include <nv/target>
#endif

// nvcc includes these in every file.
#include <assert.h>
#include <ctype.h>
#include <math.h>
#include <new>
#include <stdio.h>
#include <time.h>
#include <utility>

// Clang's wrapper defines these as 0, and nvcc not at all.
#if __USE_FAST_MATH__ + 0 == 0
#undef __USE_FAST_MATH__
#endif
#if __CUDA_PREC_DIV + 0 == 0
#undef __CUDA_PREC_DIV
#endif

#undef __managed__
#define __managed__ __attribute__((device))

// LambdaTraits.cpp gives the instances their answers.
template <int, class> constexpr bool __cuint_lambda_trait() { return false; }
#define __nv_is_extended_device_lambda_closure_type(...) \
  __cuint_lambda_trait<0, __VA_ARGS__>()
#define __nv_is_extended_host_device_lambda_closure_type(...) \
  __cuint_lambda_trait<1, __VA_ARGS__>()
#define __nv_is_extended_device_lambda_with_preserved_return_type(...) \
  __cuint_lambda_trait<2, __VA_ARGS__>()

template <class _Ap, class _Bp,
          class = decltype(char(_Ap()), char(_Bp()), _Ap() * _Bp())>
__host__ auto min(_Ap, _Bp) -> decltype(_Ap() * _Bp());
template <class _Ap, class _Bp,
          class = decltype(char(_Ap()), char(_Bp()), _Ap() * _Bp())>
__host__ auto max(_Ap, _Bp) -> decltype(_Ap() * _Bp());

#define CUINT_ON_HOST(Name) \
  template <class _Tp, class... _Rest, class = decltype(char(_Tp()))> \
  __host__ _Tp Name(_Tp, _Rest...);
#define CUINT_REAL(Name) CUINT_ON_HOST(Name) CUINT_ON_HOST(Name##f)
CUINT_ON_HOST(umin) CUINT_ON_HOST(llmin) CUINT_ON_HOST(ullmin)
CUINT_ON_HOST(umax) CUINT_ON_HOST(llmax) CUINT_ON_HOST(ullmax)
CUINT_REAL(rsqrt) CUINT_REAL(rcbrt) CUINT_REAL(sinpi) CUINT_REAL(cospi)
CUINT_REAL(sincospi) CUINT_REAL(erfinv) CUINT_REAL(erfcinv) CUINT_REAL(erfcx)
CUINT_REAL(normcdf) CUINT_REAL(normcdfinv)
#undef CUINT_REAL
#undef CUINT_ON_HOST

template <class _Tp> __device__ _Tp __ldca(const _Tp *);
template <class _Tp> __device__ _Tp __ldcg(const _Tp *);
template <class _Tp> __device__ _Tp __ldcs(const _Tp *);
template <class _Tp> __device__ _Tp __ldcv(const _Tp *);
template <class _Tp> __device__ _Tp __ldlu(const _Tp *);
template <class _Tp, class _Up> __device__ void __stcg(_Tp *, _Up);
template <class _Tp, class _Up> __device__ void __stcs(_Tp *, _Up);
template <class _Tp, class _Up> __device__ void __stwb(_Tp *, _Up);
template <class _Tp, class _Up> __device__ void __stwt(_Tp *, _Up);

// Repairs.cpp writes these over words of the same length.
#define __cuint_sh __attribute__((annotate("cuint_shared")))
#define __cuint_tg template <> __global__
#define __cuint_td template <> __device__
#define __cuint_tb template <> __host__ __device__
#define __cuintg template __global__
#define __cuintd template __device__
#define __cuintb template __host__ __device__

#undef __block_size__
#define __block_size__(...) __attribute__((annotate("cuint_clusters")))

enum __cuint_order {
  __NV_ATOMIC_RELAXED, __NV_ATOMIC_CONSUME, __NV_ATOMIC_ACQUIRE,
  __NV_ATOMIC_RELEASE, __NV_ATOMIC_ACQ_REL, __NV_ATOMIC_SEQ_CST
};
enum __cuint_scope {
  __NV_THREAD_SCOPE_THREAD, __NV_THREAD_SCOPE_BLOCK, __NV_THREAD_SCOPE_CLUSTER,
  __NV_THREAD_SCOPE_DEVICE, __NV_THREAD_SCOPE_SYSTEM
};
#define CUINT_ATOMIC(Result, Name) \
  template <class _Tp, class... _Rest> \
  __device__ Result __nv_atomic_##Name(_Tp *, _Rest...);
#define CUINT_UPDATE(Name) CUINT_ATOMIC(void, Name) CUINT_ATOMIC(_Tp, fetch_##Name)
CUINT_UPDATE(add) CUINT_UPDATE(sub) CUINT_UPDATE(min) CUINT_UPDATE(max)
CUINT_UPDATE(and) CUINT_UPDATE(or) CUINT_UPDATE(xor)
CUINT_ATOMIC(void, load) CUINT_ATOMIC(_Tp, load_n)
CUINT_ATOMIC(void, store) CUINT_ATOMIC(void, store_n)
CUINT_ATOMIC(void, exchange) CUINT_ATOMIC(_Tp, exchange_n)
CUINT_ATOMIC(bool, compare_exchange) CUINT_ATOMIC(bool, compare_exchange_n)
#undef CUINT_UPDATE
#undef CUINT_ATOMIC
__device__ void __nv_atomic_thread_fence(int, int = 0);

template <class _Tp, bool _Wide = sizeof(_Tp) == 16> struct __cuint_wide {};
template <class _Tp> struct __cuint_wide<_Tp, true> { typedef _Tp _Type; };
#define CUINT_WIDE(Scope) \
  __device__ float2 atomicAdd##Scope(float2 *, float2); \
  __device__ float4 atomicAdd##Scope(float4 *, float4); \
  template <class _Tp> \
  __device__ typename __cuint_wide<_Tp>::_Type atomicCAS##Scope(_Tp *, _Tp, _Tp); \
  template <class _Tp> \
  __device__ typename __cuint_wide<_Tp>::_Type atomicExch##Scope(_Tp *, _Tp);
CUINT_WIDE() CUINT_WIDE(_block) CUINT_WIDE(_system)
#undef CUINT_WIDE

#define CUINT_PAIRS(Rounding) \
  __device__ float2 __fadd2_##Rounding(float2, float2); \
  __device__ float2 __fmul2_##Rounding(float2, float2); \
  __device__ float2 __ffma2_##Rounding(float2, float2, float2);
CUINT_PAIRS(rn) CUINT_PAIRS(rz) CUINT_PAIRS(ru) CUINT_PAIRS(rd)
#undef CUINT_PAIRS

__device__ void *__nv_aligned_device_malloc(size_t, size_t);
)cuda";
}

// The names, and the use of properties, are Clang's: they are in code hashes.
llvm::StringRef builtinVariablesText() {
  return R"cuda(
#pragma once
struct uint3;
struct dim3;
#define CUINT_AXIS(Axis) \
  __declspec(property(get = __fetch_builtin_##Axis, put = __set_##Axis)) \
  unsigned Axis; \
  static __attribute__((device)) unsigned __fetch_builtin_##Axis(); \
  static __attribute__((device)) unsigned __set_##Axis(unsigned);
#define CUINT_VARIABLE(Name) \
  struct __cuda_builtin_##Name##_t { \
    CUINT_AXIS(x) CUINT_AXIS(y) CUINT_AXIS(z) \
    __attribute__((device)) operator dim3() const; \
    __attribute__((device)) operator uint3() const; \
  }; \
  extern const __attribute__((device)) __cuda_builtin_##Name##_t Name;
CUINT_VARIABLE(threadIdx) CUINT_VARIABLE(blockIdx)
CUINT_VARIABLE(blockDim) CUINT_VARIABLE(gridDim)
#undef CUINT_VARIABLE
#undef CUINT_AXIS
__attribute__((device)) const int warpSize = 32;
)cuda";
}

llvm::StringRef textureIntrinsicsText() {
  return R"cuda(
#pragma once
template <class... _Arguments>
__attribute__((device)) void __nv_tex_surf_handler(const char *, _Arguments...);
)cuda";
}

} // namespace interruptify
