// From a source file to a Plan.
#ifndef INTERRUPTIFY_ANALYSIS_ANALYSE_H
#define INTERRUPTIFY_ANALYSIS_ANALYSE_H

#include "interruptify/Analysis/Plan.h"
#include "interruptify/Frontend/Parse.h"

namespace interruptify {

/// What an analysis may plan to edit.
enum class EditRange : uint8_t {
  /// Only the user's kernels, since other sources may share the copies.
  OwnKernels,
  /// Also called functions and system headers, for copies that serve one
  /// compile.
  Anywhere,
};

/// Runs those of Source's passes that can differ, and merges what they find.
/// Makes Directory, and leaves files in it. Threads may call this at the same
/// time.
llvm::Expected<Plan> analyse(const Installation &Home,
                             const NvccCommand &Command,
                             const CudaSource &Source, EditRange Range,
                             const std::string &Directory);

/// For two readings of one source file.
void merge(Plan &From, Plan &Into);

enum class SafepointMode : uint8_t { None, Auto, All };

struct Choices {
  /// Kernel names, with or without their namespaces.
  Strings Excluded;
  Strings AssumedIndependent;
  /// Those that keep their safepoints at any cost, whatever the mode.
  Strings WithSafepoints;
  SafepointMode Mode = SafepointMode::Auto;
  bool WritesHeaders = true;
  /// The program's other files are rewritten by other commands, so only the
  /// runtime can tell what their functions do.
  bool IsPartOfProgram = false;
};

bool namesKernel(llvm::StringRef Name, const Kernel &Subject);

SafepointMode modeFor(const Kernel &Subject, const Choices &Chosen);

/// A header has one copy, so its kernels get the same safepoints in all Units.
void shareSafepoints(llvm::MutableArrayRef<Plan> Units);

/// Makes the verdicts final, for units that will be rewritten together: applies
/// the user's choices, and gives up edits that cannot be made.
void settle(llvm::MutableArrayRef<Plan> Units, const Choices &Chosen);

} // namespace interruptify

#endif // INTERRUPTIFY_ANALYSIS_ANALYSE_H
