#include "Linked.h"

#include "llvm/Object/ObjectFile.h"

using namespace llvm;

namespace interruptify {

void warnIfNothingIsRewritten(StringRef Path, WarningSink Warn) {
  const auto File =
      expectedToOptional(object::ObjectFile::createObjectFile(Path));
  const auto HasSymbolWith = [&](StringRef Part) {
    return File && any_of(File->getBinary()->symbols(),
                          [&](const object::SymbolRef &Each) {
                            return expectedToOptional(Each.getName())
                                .value_or("")
                                .contains(Part);
                          });
  };
  if (HasSymbolWith("__device_stub__") && !HasSymbolWith("cuint_gate"))
    Warn(Notice::UnprotectedFile,
         "none of the kernels in '" + Path +
             "' can be interrupted, since none was compiled through the tool; "
             "rebuild from clean with 'cuda-interruptify nvcc'");
}

} // namespace interruptify
