#include "interruptify/Driver/Notice.h"

#include <array>

namespace interruptify {

llvm::StringRef nameOf(Notice Kind) {
  constexpr std::array<llvm::StringLiteral, 12> Names{
      "usage",           "bad-input",      "not-cuda",      "bad-database",
      "compiler-failed", "cannot-analyse", "cannot-write",  "no-kernels",
      "unused-name",     "no-safepoint",   "unnamed-state", "unprotected-file"};
  static_assert(Names.size() ==
                static_cast<size_t>(Notice::UnprotectedFile) + 1);
  return Names[static_cast<size_t>(Kind)];
}

} // namespace interruptify
