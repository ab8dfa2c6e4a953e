// 'cuint snapshot', 'stop', 'pause', 'continue' and 'park'.
#include "Directory.h"
#include "Process.h"
#include "Running.h"
#include "Text.h"

namespace cuint::tool {
namespace {

/// Prints the answers, each different one once. True if all say that it is
/// done.
bool relay(const std::vector<JobProcess> &Whom,
           const std::vector<std::optional<ControlMessage>> &Answers) {
  for (size_t Index = 0; Index < Whom.size(); ++Index) {
    const std::optional<ControlMessage> &Answer = Answers[Index];
    if (Answer && Answer->number("done") != 0)
      continue;
    const std::string Rank = std::to_string(Whom[Index].Rank.value_or(0));
    complain((Whom.size() > 1 ? "rank " + Rank + ": " : "") +
             (Answer ? Answer->text("text")
                     : "the job has ended without an answer; see its log"));
    return false;
  }
  print(printable(Answers.front().value_or(ControlMessage()).text("text")) +
        "\n");
  return true;
}

} // namespace

int steer(const DirectoryRequest &Asked) {
  // The request itself may take any time, so see first that all listen.
  std::vector<JobProcess> All;
  for (const JobProcess &Each : scanProcesses(Asked.Directory))
    if (Each.Status)
      All.push_back(Each);
    else if (wasAlive(Each))
      throw Problem("the job in " + inQuotes(Each.Directory) +
                    " does not answer. It may be suspended");
  if (All.empty())
    return complain("no job is running in " + inQuotes(Asked.Directory));
  // The ranks pass a snapshot or a stop on to each other.
  const bool OneWillDo = Asked.Verb == "snapshot" || Asked.Verb == "stop";
  const std::vector<JobProcess> Whom(All.begin(),
                                     OneWillDo ? All.begin() + 1 : All.end());

  const bool IsDone = relay(Whom, ask(Whom, Asked.Verb, std::nullopt));
  // The others would only wait for a rank that runs on.
  if (!IsDone && Asked.Verb == "park" && Whom.size() > 1)
    for (const JobProcess &Each : Whom)
      if (const std::string State =
              Each.Status.value_or(ControlMessage()).text("state");
          State != "parked")
        ask({Each}, State == "paused" ? "pause" : "continue", std::nullopt);
  // A script may start the next run at once.
  for (size_t Index = 0; Asked.Verb == "stop" && Index < All.size(); ++Index)
    while (All[Index].Holder && holderOf(All[Index]) == All[Index].Holder)
      sleepUnlessCancelled(0.01);
  return IsDone ? 0 : 1;
}

} // namespace cuint::tool
