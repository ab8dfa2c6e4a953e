// The runtime refers to every call that it models. Those that the stand-in does
// not provide end the test.
#include <cstdio>
#include <cstdlib>

#define CUINT_CALL(Name)                                                       \
  extern "C" __attribute__((weak)) void Name() {                               \
    std::fputs("the stand-in has no " #Name "\n", stderr);                     \
    std::abort();                                                              \
  }
#define CUINT_STREAM_CALL(Name, Suffix)                                        \
  CUINT_CALL(Name) CUINT_CALL(Name##Suffix)
#define CUINT_OLD_CALL(Name, Model)
#define CUINT_OTHER_CALL(Name, Class)
#define CUINT_HOST_CALL(Name)

#include "intercept/Calls.def"
