#ifndef INTERRUPTIFY_LIB_ANALYSIS_PASSPLAN_H
#define INTERRUPTIFY_LIB_ANALYSIS_PASSPLAN_H

#include "interruptify/Analysis/Analyse.h"
#include "interruptify/Frontend/NvccReading.h"

namespace interruptify {

/// What one pass shows. MainName is the source's name on the command line.
/// Nvcc is the same pass as nvcc reads it.
Plan planPass(const ParsedPass &Parsed, const NvccReading &Nvcc,
              const NvccCommand &Command, llvm::StringRef MainName,
              unsigned Architecture, EditRange Range);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_PASSPLAN_H
