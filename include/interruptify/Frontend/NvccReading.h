// Which of the user's code nvcc itself compiles into each kernel.
#ifndef INTERRUPTIFY_FRONTEND_NVCCREADING_H
#define INTERRUPTIFY_FRONTEND_NVCCREADING_H

#include "interruptify/Frontend/Parse.h"
#include "interruptify/Frontend/Places.h"

#include <set>

namespace interruptify {

/// One function in PTX, with what is inlined into it.
struct PtxFunction {
  bool IsKernel = false;
  bool IsDefined = false;
  /// The places that its instructions come from, as indices of the Transcript.
  std::set<unsigned> Places;
  /// The functions that it calls or takes the address of.
  std::set<std::string> Callees;
  /// It has a volatile or atomic load.
  bool Polls = false;
  /// It has an atomic operation with a result, which a loop could wait on.
  bool HasAtomic = false;
  bool HasBarrier = false;
  /// It has the barrier of cooperative groups for a whole grid.
  bool SyncsGrid = false;
};

struct NvccReading {
  Transcript Text;
  /// By mangled name.
  std::map<std::string, PtxFunction, std::less<>> Functions;
};

/// Compiles one of Source's passes to PTX, and leaves files that start with
/// Stem. The result has no functions for the host's pass, if the user's files
/// have no device code, or if nvcc rejects it, as it then will in the build.
NvccReading readWithNvcc(const Installation &Home, const NvccCommand &Command,
                         const CudaSource &Source, const Pass &Reading,
                         const std::string &Stem);

} // namespace interruptify

#endif // INTERRUPTIFY_FRONTEND_NVCCREADING_H
