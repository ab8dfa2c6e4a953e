#include "Report.h"

#include "Text.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <set>

namespace cuint::tool {
namespace {

constexpr size_t LabelWidth = 19;
constexpr size_t ColumnWidth = 24;
constexpr const char *NoValue = "-";

std::string padded(std::string Text, size_t Width) {
  Text.resize(std::max(Width, Text.size() + 2), ' ');
  return Text;
}

std::string row(const std::string &Label, const std::string &Text) {
  return padded(Label, LabelWidth) + Text + "\n";
}

std::string formatUndisturbed(const Findings &Found) {
  std::string Text = row("Undisturbed", describeTime(Found.Plain.duration()));
  if (Found.Protected) {
    const Attempt &Run = *Found.Protected;
    std::string Time = describeTime(Run.duration());
    if (const Event *Start = Run.first(EventKind::Working))
      Time +=
          ", of which " + describeTime(Start->Time - Run.Began) + " is set-up";
    Text += row("With CUINT_DIR", Time);
  }
  if (Found.WithheldInput)
    Text += row("Standard input",
                "empty, since only a file ('< FILE') can be read again");
  return Text;
}

struct TableRow {
  const char *Label;
  std::string (*Cell)(const Trial &Job);
};

constexpr std::array<TableRow, 11> TableRows{{
    {"",
     [](const Trial &Job) {
       return std::to_string(Job.Made.Interruptions) + " x " + Job.Signal.Name;
     }},
    {"Resumed",
     [](const Trial &Job) { return countOf(Job.Made.Resumes, "time"); }},
    {"Way",
     [](const Trial &Job) {
       return Job.Made.Ways.empty() ? NoValue : Job.Made.Ways;
     }},
    {"Work kept",
     [](const Trial &Job) {
       return Job.Made.Interruptions == 0
                  ? NoValue
                  : describeTime(Job.Made.Kept) + " of " +
                        describeTime(Job.Made.Done);
     }},
    {"Redone, to resume",
     [](const Trial &Job) {
       return Job.Made.Resumes == 0 ? NoValue : describeTime(Job.Made.CatchUp);
     }},
    {"Redone, unsaved",
     [](const Trial &Job) {
       return Job.Made.Interruptions == 0 ? NoValue
                                          : describeTime(Job.Made.Lost);
     }},
    {"Last attempt",
     [](const Trial &Job) {
       const Attempt &Last = Job.Attempts.back();
       return Last.failed() || Job.CameLate ? NoValue
                                            : describeTime(Last.duration());
     }},
    {"Stop time",
     [](const Trial &Job) {
       return Job.Made.Interruptions == 0 || Job.Signal.Number == SIGKILL
                  ? NoValue
                  : describeTime(Job.Made.StopTime);
     }},
    {"Largest save",
     [](const Trial &Job) {
       return Job.Made.Saved ? describeBytes(Job.Made.SaveBytes) : NoValue;
     }},
    {"On disk",
     [](const Trial &Job) {
       return Job.Made.Saved ? describeBytes(Job.Made.DiskBytes) : NoValue;
     }},
    {"Output",
     [](const Trial &Job) -> std::string {
       if (!Job.WasCompared)
         return "not compared";
       return Job.Mismatch ? "differs" : "matched";
     }},
}};

std::string formatTable(const Findings &Found) {
  std::string Text;
  if (!Found.Trials.empty())
    for (const TableRow &Each : TableRows)
      Text +=
          row(Each.Label, padded(Each.Cell(Found.Trials.front()), ColumnWidth) +
                              Each.Cell(Found.Trials.back()));
  return Text;
}

std::string formatMessages(const Findings &Found) {
  std::string Text;
  std::set<std::string> Seen;
  const auto Add = [&](const Attempt &Run) {
    for (const Event &Each : Run.Events) {
      if (Each.Kind != EventKind::Warning && Each.Kind != EventKind::Error)
        continue;
      // Attempts repeat a message with other counts and times in it.
      std::string Key;
      std::copy_if(Each.Text.begin(), Each.Text.end(), std::back_inserter(Key),
                   [InName = false](char Letter) mutable {
                     InName ^= Letter == '\'';
                     return InName || Letter < '0' || Letter > '9';
                   });
      if (Seen.insert(Key).second)
        Text += (Each.Kind == EventKind::Error ? "error: " : "warning: ") +
                Each.Text + "\n";
    }
  };
  if (Found.Protected)
    Add(*Found.Protected);
  for (const Trial &Job : Found.Trials)
    std::for_each(Job.Attempts.begin(), Job.Attempts.end(), Add);
  if (!Found.LastWords.empty())
    Text += "The standard error of the run that failed ends with:\n";
  for (const std::string &Each : Found.LastWords)
    Text += "  " + Each + "\n";
  return Text;
}

std::string formatDifference(const std::string &When, const Difference &First) {
  return When + ", the first difference is at " + First.Where + ":\n" +
         "  expected  " + First.Expected + "\n" + "  found     " + First.Found +
         "\n" +
         (First.IsInText ? "If such lines hold timings or the like, leave them "
                           "out with --ignore=REGEX.\n"
                         : "");
}

std::string formatMismatch(const Findings &Found) {
  if (Found.Mismatch)
    return formatDifference("Between undisturbed runs", *Found.Mismatch);
  for (const Trial &Job : Found.Trials)
    if (Job.Mismatch)
      return formatDifference("After " + Job.Signal.Name, *Job.Mismatch);
  return "";
}

} // namespace

std::string formatReport(const Findings &Found, const Verdict &Said) {
  // In the order of Outcome.
  constexpr std::array Headings{"PASS: ", "FAIL: ", "CANNOT TELL: "};
  std::string Text;
  for (const auto Format :
       {formatUndisturbed, formatTable, formatMessages, formatMismatch})
    if (const std::string Part = Format(Found); !Part.empty())
      Text += Part + "\n";
  return Text + Headings[static_cast<size_t>(Said.Result)] + Said.Reason + "\n";
}

} // namespace cuint::tool
