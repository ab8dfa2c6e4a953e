#include "CommandLine.h"
#include "Directory.h"
#include "Process.h"
#include "Report.h"
#include "Text.h"
#include "support/Log.h"

#include <csignal>
#include <cstdio>

using namespace cuint::tool;

namespace {

int runRehearsal(const Request &Asked) {
  // What the runtime says of files, it has said in the job's own runs.
  cuint::setLogLevel(cuint::LogLevel::Quiet);
  beginSupervising();
  const Findings Found = rehearse(Asked);
  endSupervising();
  const Verdict Said = judge(Asked, Found);
  return print(formatReport(Found, Said), static_cast<int>(Said.Result));
}

int dispatch(const Strings &Words) {
  const auto Asked = parseCommandLine(Words);
  if (const auto *Help = std::get_if<HelpRequest>(&Asked))
    return print(Help->Text);
  if (const auto *Job = std::get_if<Request>(&Asked))
    return runRehearsal(*Job);
  return runOnDirectory(std::get<DirectoryRequest>(Asked));
}

} // namespace

int main(int Count, char **Words) {
  try {
    return dispatch({Words + 1, Words + Count});
  } catch (const Cancelled &Cause) {
    // A shell's loop ends on Ctrl-C only if its command dies of the signal.
    endSupervising();
    std::raise(Cause.Signal);
  } catch (const std::exception &Error) {
    std::fprintf(stderr, "cuint: error: %s\n", Error.what());
  }
  return static_cast<int>(Outcome::Unclear);
}
