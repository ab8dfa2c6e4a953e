// Makes the runs of a rehearsal.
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
