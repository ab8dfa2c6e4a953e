#include "Verdict.h"

#include "Text.h"

#include <algorithm>
#include <csignal>

namespace cuint::tool {
namespace {

// The runtime's exit statuses.
constexpr int BadSettingStatus = 64;
constexpr int RefusedStatus = 65;

// Shares of the work that was done before the last stop.
constexpr double LeastShare = 0.5;
constexpr double FullShare = 0.8;

constexpr const char *NeverFinishes =
    ", so under repeated preemption the job would never finish";

Verdict failed(std::string Why) { return {Outcome::Failed, std::move(Why)}; }
Verdict unclear(std::string Why) { return {Outcome::Unclear, std::move(Why)}; }

std::string describeEnd(const Attempt &Run) {
  if (Run.TimedOut)
    return "had not ended after " + describeTime(Run.duration());
  // A wrapper may have hidden the status.
  if (Run.Status == 0)
    return "ended with an error";
  return "ended with status " + std::to_string(Run.Status);
}

/// Judges a rehearsal that did not get as far as disturbing the job.
Verdict judgeUndisturbed(const Request &Asked, const Findings &Found) {
  if (!Found.UnwrittenFile.empty())
    return unclear("the job does not write a regular file " +
                   inQuotes(Found.UnwrittenFile));
  if (!Found.Protected)
    return unclear("the job fails by itself: undisturbed, it " +
                   describeEnd(Found.Plain));
  const Attempt &Run = *Found.Protected;
  if (Run.Status == BadSettingStatus)
    return unclear("a CUINT_ setting or the directory is not usable");
  if (Run.failed())
    return failed("with CUINT_DIR set, the undisturbed job " +
                  describeEnd(Run));
  if (!startOfWork(Run))
    return failed("nothing is saved: the program is not linked with the "
                  "runtime, or does not get cuint's environment");
  return unclear("the job is too short: it works for " +
                 describeTime(Found.Work) +
                 ", and --stops=" + std::to_string(Asked.Stops) + " needs " +
                 describeTime(MinSlice * slicesFor(Asked.Stops)));
}

std::optional<Verdict> judgeEnd(const Trial &Job) {
  const Attempt &Last = Job.Attempts.back();
  const std::string &Signal = Job.Signal.Name;
  if (!Last.failed())
    return std::nullopt;
  const Event *Error = Last.first(EventKind::Error);
  if (Error &&
      (Last.Status == RefusedStatus || Error->Text.find("refusing") == 0))
    return failed("the rerun after " + Signal + " was refused");
  if (Last.Signalled)
    return failed("on " + Signal + ", the job " + describeEnd(Last));
  return failed((Job.Attempts.size() > 1
                     ? "the rerun after " + Signal
                     : "before any " + Signal + ", the job") +
                " " + describeEnd(Last));
}

std::optional<Verdict> judgeOutput(const Trial &Job) {
  if (!Job.Mismatch)
    return std::nullopt;
  return failed("the output differs after " + Job.Signal.Name);
}

/// Judges a job that ended without having been interrupted.
Verdict judgeUninterrupted(const Trial &Job) {
  const std::string &Signal = Job.Signal.Name;
  const Attempt &Run = Job.Attempts.back();
  // The runtime warns if it cannot keep a signal from the program.
  if (Run.Signalled &&
      std::any_of(Run.Events.begin(), Run.Events.end(), [&](const Event &Each) {
        return Each.Kind == EventKind::Warning &&
               Each.Text.find("a stop signal saves nothing") == 0;
      }))
    return failed(Signal + " does not make the job save and stop");
  return unclear("the job ended before " + Signal +
                 " took effect; give it more GPU work");
}

std::optional<Verdict> judgeProgress(const Trial &Job) {
  const Progress &Made = Job.Made;
  const std::string &Signal = Job.Signal.Name;
  if (Job.CameLate)
    return unclear("a " + Signal +
                   " came after the GPU work was over; give "
                   "the job more of it");
  if (Made.Interruptions == 0)
    return judgeUninterrupted(Job);
  if (!Made.Saved)
    return failed("nothing was saved, and after " + Signal +
                  " the job starts over" + NeverFinishes);
  if (Made.Claimed == 0)
    return failed("the job saved, but after " + Signal + " it started over" +
                  NeverFinishes);
  if (2 * Made.Advances <= Made.Interruptions)
    return failed("only " + std::to_string(Made.Advances) + " of " +
                  countOf(Made.Interruptions, "attempt") + " ended by " +
                  Signal + " got further than the one before" + NeverFinishes);
  // What a kill loses depends on the rehearsal's interval, not on the job.
  if (Job.Signal.Number == SIGKILL || Made.Kept >= LeastShare * Made.Done)
    return std::nullopt;
  if (Made.Resumes == 1 && Made.Claimed >= LeastShare * Made.Done)
    return unclear("catching up was slow, and one resume does not show whether "
                   "it grows with the job; use more stops and a longer job");
  return failed(std::string("a resume repeats most of the earlier work") +
                NeverFinishes);
}

} // namespace

Verdict judge(const Request &Asked, const Findings &Found) {
  if (Found.Trials.empty())
    return judgeUndisturbed(Asked, Found);

  // A failure that was seen outweighs any doubt.
  std::optional<Verdict> Doubt;
  for (const auto Check : {judgeEnd, judgeOutput, judgeProgress})
    for (const Trial &Job : Found.Trials) {
      std::optional<Verdict> Said = Check(Job);
      if (Said && Said->Result == Outcome::Failed)
        return *Said;
      if (!Doubt)
        Doubt = std::move(Said);
    }
  if (Found.Mismatch && Found.IsRepeatable)
    return failed("the output differs with CUINT_DIR set, even undisturbed");
  if (Doubt)
    return *Doubt;

  const Progress &Stopped = Found.Trials.front().Made;
  // The signals come before the end of the job.
  const Event *Tail =
      Found.Protected ? Found.Protected->first(EventKind::Tail) : nullptr;
  const bool LosesTail = Tail && Tail->Unkept > (1 - FullShare) * Found.Work;
  const bool KeptAll =
      !LosesTail && Stopped.Kept >= FullShare * Stopped.Done &&
      std::all_of(Found.Trials.begin(), Found.Trials.end(),
                  [](const Trial &Job) {
                    return Job.Made.Advances >= Job.Made.Interruptions;
                  });
  const std::string Kept =
      (KeptAll ? "progress was kept (" : "progress was partly kept (") +
      Stopped.Ways +
      (LosesTail
           ? "; not the " + describeTime(Tail->Unkept) + " after the last mark)"
           : ")");
  if (Found.Mismatch)
    return unclear(Kept +
                   ", but the output differs even between undisturbed runs");
  if (!Found.HasOutput)
    return unclear(Kept + ", but there is no output to compare; name a file "
                          "with --file, or ignore less");
  if (!Found.VaryingFiles.empty())
    return {Outcome::Passed, Kept + ", and the output matched. Not compared: " +
                                 countOf(Found.VaryingFiles.size(), "file") +
                                 " in which undisturbed runs differ, as in " +
                                 Found.VaryingFiles.begin()->second.Where};
  return {Outcome::Passed, Kept + ", and the output matched"};
}

} // namespace cuint::tool
