// Holds a new run against the inputs of an image. Each function throws Refusal.
#ifndef CUINT_PROCESS_INPUTCHECK_H
#define CUINT_PROCESS_INPUTCHECK_H

#include "store/ProcessState.h"

#include <set>

namespace cuint {

/// Checks the command line, the directory, the executable and its libraries,
/// which nothing can overrule.
void requireSameProgram(const ProcessInputs &Saved,
                        const ProcessState &Process);

/// Checks the files that the job has only read, and its variables.
void requireSameInputs(const ProcessInputs &Saved);

/// Checks the files that the job has both read and changed, once they are put
/// back.
void requireSameOutputs(const ProcessInputs &Saved,
                        const ProcessState &Process);

/// Takes as much from standard input as the saved run had taken, and checks it.
void requireSameStandardInput(const ProcessInputs &Saved);

} // namespace cuint

#endif // CUINT_PROCESS_INPUTCHECK_H
