#include "../stand-in/Machine.h"
#include "cuda/Real.h"
#include "launch/KernelRegistry.h"

#include <gtest/gtest.h>

using namespace cuint;

namespace {

/// Of a file that has a gate and one kernel, but has not been rewritten.
Digest codeDigestWith(const char *Kernel) {
  void *Module = nullptr;
  const int Gate = 0;
  // Any address in the executable's constants serves as the stub.
  const char *const Stub = Kernel;
  cuint_stand_in::Machine::get().kernels()[Kernel] = {};
  __cudaRegisterFunction(&Module, Stub, nullptr, Kernel, 0, nullptr, nullptr,
                         nullptr, nullptr, nullptr);
  KernelRegistry Known;
  Known.addVariable(&Module, &Gate, "cuint_gate", sizeof Gate);
  Known.addFunction(&Module, Stub, Kernel);
  return Known.codeDigest();
}

TEST(KernelRegistry, CodeDigestCoversAKernelThatIsGatedByHand) {
  EXPECT_NE(codeDigestWith("gatedByHand"), Digest{});
  EXPECT_EQ(codeDigestWith("ungated"), Digest{});
}

} // namespace
