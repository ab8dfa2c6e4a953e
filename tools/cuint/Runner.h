// Runs the job once, and records what happened.
#ifndef CUINT_TOOL_RUNNER_H
#define CUINT_TOOL_RUNNER_H

#include "CommandLine.h"
#include "Events.h"

#include <cmath>
#include <filesystem>
#include <functional>

namespace cuint::tool {

struct Attempt {
  double Began = 0;
  double Ended = 0;
  /// When the planned signal was sent, if it was.
  std::optional<double> Signalled;
  /// Whether that signal ended it.
  bool WasInterrupted = false;
  bool TimedOut = false;
  int Status = 0;
  std::vector<Event> Events;
  std::string OutputPath;
  std::string ErrorPath;
  /// What it left in CUINT_DIR.
  uint64_t DiskBytes = 0;

  const Event *first(EventKind Kind) const;
  const Event *last(EventKind Kind) const;
  double duration() const { return Ended - Began; }
  /// Whether it ended in a way that was not planned.
  bool failed() const;
};

struct RunPlan {
  /// The name of CUINT_DIR in the temporary directory. Empty leaves it unset.
  std::string Checkpoints;
  std::string Interval = "off";
  /// Overrules CUINT_WAY.
  bool Replays = false;
  /// Sent once, when IsDue first holds for the attempt so far.
  int Signal = 0;
  std::function<bool(const Attempt &)> IsDue;
  /// Seconds after which the attempt counts as hanging, and is killed.
  double Limit = HUGE_VAL;
};

/// Owns the temporary directory.
class Runner {
public:
  explicit Runner(const Request &Asked);
  Runner(const Runner &) = delete;
  Runner &operator=(const Runner &) = delete;
  ~Runner();

  Attempt run(const RunPlan &Plan);

  /// A path in the temporary directory that is not in use.
  std::string newPath();
  /// Where each process of a job leaves the records of the files that it has
  /// changed.
  std::string historyDirectory() const { return Scratch / "files"; }

  /// Frees the room that a job's checkpoints take. The records of one that has
  /// not finished are moved to historyDirectory().
  void removeCheckpoints(const RunPlan &Plan) const;
  /// Whether cuint has an input that the job does not get.
  bool withholdsInput() const { return WithholdsInput; }

private:
  Strings environment(const RunPlan &Plan, const std::string &Report) const;

  Strings Command;
  std::filesystem::path Scratch;
  unsigned Paths = 0;
  /// Where standard input stood, if it is a regular file.
  std::optional<off_t> InputStart;
  bool WithholdsInput = false;
};

} // namespace cuint::tool

#endif // CUINT_TOOL_RUNNER_H
