// The program's globals, static locals and thread-local variables.
#ifndef CUINT_HOST_STATICVARIABLES_H
#define CUINT_HOST_STATICVARIABLES_H

#include "support/Range.h"

#include <string>
#include <vector>

namespace cuint {

struct StaticVariable {
  std::string Symbol;
  Range Bytes;
  /// It is thread-local, or a part of a library that has such variables.
  bool IsThreadLocal;
};

/// Lists those of each loaded object that has a copy of the runtime, as the
/// calling thread sees them. Those of the runtime, of CUDA and of the usual
/// header libraries are left out. Throws Failure if the object that runs the
/// job has no table of symbols.
std::vector<StaticVariable> programStatics();
/// Lists all that its libraries have, in pieces that bear their names.
std::vector<StaticVariable> libraryStatics();

} // namespace cuint

#endif // CUINT_HOST_STATICVARIABLES_H
