// Starts a command, and signals and awaits everything that it starts.
#ifndef CUINT_TOOL_PROCESS_H
#define CUINT_TOOL_PROCESS_H

#include "CommandLine.h"

#include <sys/types.h>

namespace cuint::tool {

/// Thrown when cuint itself is told to end, so that destructors clean up.
struct Cancelled {
  int Signal;
};

/// Makes this process inherit orphans, and holds back the signals that would
/// end it until a wait turns them into Cancelled.
void beginSupervising();
/// Sleeps while supervising, and throws Cancelled on a signal to end.
void sleepUnlessCancelled(double Seconds);
/// Lets through again the signals that beginSupervising() has held back.
void endSupervising();

struct Invocation {
  Strings Command;
  Strings Environment;
  /// Whether standard input is cuint's own, rather than empty.
  bool SharesInput = false;
  std::string OutputPath;
  std::string ErrorPath;
};

/// All descendants of this process, so there can be only one at a time. None
/// outlives the object.
class ProcessTree {
public:
  explicit ProcessTree(Invocation What);
  ProcessTree(const ProcessTree &) = delete;
  ProcessTree &operator=(const ProcessTree &) = delete;
  ~ProcessTree();

  /// Waits for a moment at most. True once every process has ended.
  bool wait();
  /// Reaches the command's process group, and descendants that have left it.
  void send(int Signal) const;

  /// The command's exit status, as a shell would give it.
  int status() const { return Status; }

private:
  bool reap();

  pid_t Leader = 0;
  int Status = 0;
};

} // namespace cuint::tool

#endif // CUINT_TOOL_PROCESS_H
