// Makes the runs of a rehearsal.
//
// 1. Undisturbed, without CUINT_DIR, for the reference output.
// 2. Undisturbed, with it, for the timing. If the output differs, the first run
//    is repeated to tell whether it ever repeats.
// 3. Stopped N times with the first of CUINT_SIGNALS, and resumed to its end.
// 4. Killed N times under a short CUINT_INTERVAL, and resumed to its end. A
//    program whose saves hold marks runs this under CUINT_WAY=replay, since an
//    image would hide state that it has not named.
//
// Each signal comes 1/(N + 2) of the work after the first launch or the resume.
// An attempt that takes a minute more than ten undisturbed runs counts as
// hanging.
//
// The command runs without a shell. It may be a wrapper, such as a script or
// setarch -R: signals go to all of its processes, and all are waited for. It
// must pass the environment on, and not set CUINT_DIR itself. Your values of
// CUINT_DIR, CUINT_INTERVAL, CUINT_RESUME, CUINT_KEEP, CUINT_STRICT,
// CUINT_OUTPUT and CUINT_EXIT_CODE are not used, and cuint_request_stop and
// cuint_set_interval do nothing.
//
// Standard input is read again by each run if it is a regular file, and is
// empty otherwise. The files that the job changes are put back between the
// runs, and stay as the last one leaves them. Its other side effects happen in
// every run.
//
// Progress counts as kept if most attempts got further than the one before, and
// the stopped job kept at least half of its work. It is partly kept below 80%,
// if any attempt gained nothing, or if a program that is not replayable does
// over a fifth of its work after its last mark. A job never finishes if it is
// always preempted before it has caught up, and that time grows with the job
// for a program that is not replayable and has many launches, or one that
// computes mostly on the host.
#ifndef CUINT_TOOL_REHEARSAL_H
#define CUINT_TOOL_REHEARSAL_H

#include "Compare.h"
#include "Progress.h"

#include <map>

namespace cuint::tool {

/// The least work between two interruptions, in seconds. It is the default of
/// CUINT_LATENCY, below which a stop's place is left to chance.
constexpr double MinSlice = 0.1;

/// Two slices are left for the end, which includes CUDA's shutting down.
constexpr unsigned slicesFor(unsigned Stops) { return Stops + 2; }

/// One job, from its start through its interruptions to its end.
struct Trial {
  NamedSignal Signal{};
  std::vector<Attempt> Attempts;
  Progress Made;
  /// A signal came when the job had removed its checkpoint, and may have cut
  /// its output short.
  bool CameLate = false;
  bool WasCompared = false;
  std::optional<Difference> Mismatch;
};

/// The results of a rehearsal, as far as there was a point in going on.
struct Findings {
  bool WithheldInput = false;
  /// The undisturbed runs, without and with CUINT_DIR.
  Attempt Plain;
  std::optional<Attempt> Protected;
  /// Seconds from the start of the protected run's work to its end.
  double Work = 0;
  /// A --file that the plain run did not write.
  std::string UnwrittenFile;
  bool HasOutput = false;
  /// How the undisturbed runs differ, and whether two plain ones do too.
  std::optional<Difference> Mismatch;
  bool IsRepeatable = true;
  /// The files in which two plain runs differ. They are not compared.
  std::map<std::string, Difference> VaryingFiles;
  /// The stopped job and the killed one.
  std::vector<Trial> Trials;
  /// The end of standard error, of the first run that failed.
  Strings LastWords;
};

/// Makes the runs, and tells of each on standard error. Needs
/// beginSupervising().
Findings rehearse(const Request &Asked);

} // namespace cuint::tool

#endif // CUINT_TOOL_REHEARSAL_H
