// The sequence of calls that change device state, and the check that this run
// repeats the run that made the checkpoint.
//
// The sizes of allocations, the uploaded bytes, the initial values of device
// variables, and each launch's kernel, code, shape and arguments are compared
// with the first run's, before each answer from the journal and at the
// checkpoint. A difference is named, and the program exits 65. These are not
// differences:
//
// - padding in an argument, and struct fields that the kernel cannot read;
// - host pointers in pointer arguments or fields, which the kernel cannot
//   follow;
// - addresses of host memory or of device variables in a contiguous upload of
//   up to 1 MiB. Any word that is such an address in both runs counts as one.
//   Host addresses are a difference if the kernel subtracts or compares any
//   pointers;
// - unset parts of memory from malloc or new, which starts as zeros while
//   CUINT_DIR is set;
// - the order of copies made by threads other than the main one;
// - a rebuild of the same source, or another GPU, unless that changes a launch.
//
// A small asynchronous download that races with a kernel, as of a progress
// counter, may be journaled with a slightly later value. If that goes into a
// launch, the rerun is refused.
//
// CUINT_RESUME=force accepts other arguments, contents and code, and so can mix
// two runs in one result: what launches had changed comes from the checkpoint,
// and all else from this run. It still needs the same calls, kernels, shapes
// and allocations, and the same contents in arrays of 1 MiB or more that the
// checkpoint does not hold.
#ifndef CUINT_RESUME_COMMON_DIVERGENCECHECKER_H
#define CUINT_RESUME_COMMON_DIVERGENCECHECKER_H

#include "store/Checkpoint.h"

#include <optional>

namespace cuint {

struct StepDetails {
  Step Call;
  /// Input that may hold noise; see History::Hints.
  Digest Hint;
  /// All the input, less only what is surely noise. A fast-forward has no
  /// memory to compare, and so goes by this.
  Digest Exact;
  /// For a launch; only for messages.
  std::string_view Kernel;
};

class DivergenceChecker {
public:
  /// Checks the steps from now on against Saved, which must outlive the call
  /// of pass(). With Force, only the interrupted launches' form is checked.
  void expect(const Checkpoint &Saved, bool Force);

  /// The checkpoint whose position this run has yet to pass, or null.
  const Checkpoint *awaited() const { return Expected; }
  /// Whether that has a mark, to which this run has yet to jump.
  bool awaitsJump() const { return BeforeJump; }
  /// Takes the past of that mark for its own.
  void jump();
  /// Whether the next step should be the launch that a redo was interrupted in.
  bool atPosition() const;

  /// Adds a step. Throws Refusal if the checkpoint has another one here.
  void note(const StepDetails &Next);
  /// Adds a call whose place in the sequence may differ from run to run.
  void noteUnordered(const StepDetails &Next);
  /// Throws Refusal unless Launch is the interrupted one, with the same past.
  void checkPosition(const StepDetails &Launch,
                     const std::vector<Digest> &Arguments) const;
  /// Throws Refusal unless Launch is the one in Saved.
  void checkLaunch(const StepDetails &Launch,
                   const std::vector<Digest> &Arguments,
                   const LaunchProgress &Saved) const;
  void pass() { Expected = nullptr; }

  const History &history() const { return Past; }

private:
  Refusal difference(const StepDetails &Now, const Step &Then) const;

  void addHint(const Digest &Hint);

  History Past;
  const Checkpoint *Expected = nullptr;
  bool Forced = false;
  bool BeforeJump = false;
};

} // namespace cuint

#endif // CUINT_RESUME_COMMON_DIVERGENCECHECKER_H
