// Holds a new run against the inputs of an image. Each function throws Refusal.
// Some also return a doubt, or "": a difference that may well not matter.
#ifndef CUINT_PROCESS_INPUTCHECK_H
#define CUINT_PROCESS_INPUTCHECK_H

#include "store/ProcessState.h"

#include <set>

namespace cuint {

/// Checks the command line, the directory, the executable and its libraries,
/// which nothing can overrule.
void requireSameProgram(const ProcessInputs &Saved,
                        const ProcessState &Process);

std::string checkVariables(const ProcessInputs &Saved);

/// Looks for an input that an interpreter has read unseen. It must come before
/// this run reads any file.
std::string checkEarlyReads(const ProcessInputs &Saved);

/// Checks the files that the job has read or looked for. Those that it has
/// changed since must have been put back.
std::string checkFiles(const ProcessInputs &Saved, const ProcessState &Process);

/// Checks those of the files that are still there.
void requireSameFiles(const std::vector<InputFile> &Saved);

/// Takes as much from standard input as the saved run had taken, and checks it.
void requireSameStandardInput(const ProcessInputs &Saved);

} // namespace cuint

#endif // CUINT_PROCESS_INPUTCHECK_H
