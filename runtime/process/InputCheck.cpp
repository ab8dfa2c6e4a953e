#include "process/InputCheck.h"

#include "host/RuntimeCopies.h"
#include "host/StopRequest.h"
#include "process/EarlyInputs.h"
#include "process/InputDigests.h"
#include "process/ProcFiles.h"
#include "support/Algorithms.h"
#include "support/Log.h"

#include <fcntl.h>
#include <filesystem>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

namespace cuint {
namespace {

bool isSameFile(const InputFile &Saved) {
  struct stat Status{};
  if (stat(Saved.Path.c_str(), &Status) != 0)
    return Saved.WasGone;
  return isAsRead(Saved, Status) ||
         (Saved.Size == static_cast<uint64_t>(Status.st_size) &&
          Saved.Content != Digest{} &&
          Saved.Content == digestOfFile(Saved.Path));
}

} // namespace

bool isOfScheduler(std::string_view Name) {
  if (isAmong(Name, std::array{"SLURM_ARRAY_TASK_ID", "SLURM_PROCID",
                               "PBS_ARRAY_INDEX", "PBS_ARRAYID", "LSB_JOBINDEX",
                               "SGE_TASK_ID"}))
    return false;
  return startsWithAny(Name, {"CUINT_",   "INTERRUPTIFY_",
                              "SLURM",    "SRUN_",
                              "PMI",      "PBS_",
                              "LSB_",     "LSF_",
                              "SGE_",     "FLUX_",
                              "_CONDOR_", "KUBERNETES_",
                              "NVIDIA_",  "CUDA_VISIBLE_DEVICES",
                              "XDG_",     "SSH_",
                              "DBUS_",    "TERM_",
                              "TMUX",     "VSCODE_",
                              "SYSTEMD_"}) ||
         isAmong(Name, std::array{"HOSTNAME",
                                  "HOST",
                                  "TMPDIR",
                                  "TMP",
                                  "TEMP",
                                  "JOB_ID",
                                  "PATH",
                                  "LD_LIBRARY_PATH",
                                  "TERM",
                                  "COLUMNS",
                                  "LINES",
                                  "DISPLAY",
                                  "PWD",
                                  "OLDPWD",
                                  "SHLVL",
                                  "_",
                                  "STY",
                                  "WINDOW",
                                  "WINDOWID",
                                  "KRB5CCNAME",
                                  "INVOCATION_ID",
                                  "JOURNAL_STREAM",
                                  "GPU_DEVICE_ORDINAL",
                                  "ROCR_VISIBLE_DEVICES",
                                  "ZE_AFFINITY_MASK"});
}

void requireSameProgram(const ProcessInputs &Saved,
                        const ProcessState &Process) {
  if (Saved.CommandLine != digestOfArguments())
    throw Refusal{"it was made with other arguments"};
  if (std::error_code Ignored;
      Saved.Directory != std::filesystem::current_path(Ignored))
    throw Refusal{"the job was started in " + inQuotes(Saved.Directory)};
  std::set<std::string> Code;
  for (const SavedMapping &Each : Process.Mappings)
    if (Each.Kind == Backing::PrivateFile && (Each.Access & PROT_EXEC) != 0)
      Code.insert(Each.Path);
  for (const std::string &Path : loadedFiles()) {
    if (!anyOf(Saved.Files,
               [&](const InputFile &Each) { return Each.Path == Path; }))
      throw Refusal{"it was made without " + inQuotes(Path)};
    Code.insert(Path);
  }
  for (const InputFile &Each : Saved.Files)
    if (!Each.IsOutput && Code.count(Each.Path) != 0 && !isSameFile(Each))
      throw Refusal{"it was made with another " + inQuotes(Each.Path)};
}

void requireSameVariables(const std::vector<InputVariable> &Saved,
                          const std::map<std::string, std::string> &Now,
                          bool IsRank) {
  for (const auto &[Name, Value, WasRead] : Saved)
    if (WasRead && Value != digestOfVariable(Now, Name) &&
        !isOfScheduler(Name) &&
        !(IsRank && startsWithAny(Name, {"OMPI_", "MPI_", "MV2_", "PALS_"})))
      throw Refusal{
          "the variable " + Name + " has changed since the job read it", true};
}

std::string checkVariables(const ProcessInputs &Saved) {
  const std::map<std::string, std::string> Now =
      variablesIn(currentEnvironment());
  requireSameVariables(Saved.Variables, Now, false);
  // An interpreter takes them all at its start.
  if (isOwnObject(""))
    return "";
  std::map<std::string, Digest> Then;
  for (const InputVariable &Each : Saved.Variables)
    Then[Each.Name] = Each.Value;
  for (const auto &[Name, Value] : Now)
    Then.try_emplace(Name);
  for (const auto &[Name, Value] : Then)
    if (Value != digestOfVariable(Now, Name) && !isOfScheduler(Name))
      return "the variable " + Name + " has changed";
  return "";
}

std::string checkEarlyReads(const ProcessInputs &Saved) {
  std::set<std::string> Known;
  for (const InputFile &Each : Saved.Files)
    Known.insert(Each.Path);
  const std::string Path =
      isOwnObject("") ? "" : findFreshlyRead(Saved.Began, Known);
  return Path.empty() ? ""
                      : inQuotes(Path) + " has changed, and has just been read";
}

void requireSameFiles(const std::vector<InputFile> &Saved) {
  std::string Polled;
  for (const InputFile &Each : Saved) {
    if (isSameFile(Each) || access(Each.Path.c_str(), F_OK) != 0)
      continue;
    const std::string Text =
        inQuotes(Each.Path) + " has changed since the job read it";
    if (!Each.IsPolled)
      throw Refusal{Text, true};
    Polled = Text;
  }
  if (!Polled.empty())
    warn("the trips before the job's mark are not repeated, although " +
         Polled);
}

std::string checkFiles(const ProcessInputs &Saved,
                       const ProcessState &Process) {
  // A rollback cannot know the time of a file that was being written.
  std::set<std::string> Open;
  std::set<std::string> Mapped;
  for (const SavedDescriptor &Each : Process.Descriptors)
    if (Each.Kind == DescriptorKind::Named &&
        (Each.Flags & O_ACCMODE) != O_RDONLY)
      Open.insert(Each.Text);
  for (const SavedMapping &Each : Process.Mappings)
    if (Each.Kind == Backing::SharedFile && (Each.Access & PROT_WRITE) != 0)
      Mapped.insert(Each.Path);
  std::string Doubt;
  for (const InputFile &Each : Saved.Files) {
    if (isSameFile(Each))
      continue;
    const std::string Path = withoutLinks(Each.Path);
    const bool IsOpen = Open.count(Path) != 0;
    if (Mapped.count(Path) != 0 || (Each.IsOutput && IsOpen))
      continue;
    const bool IsGone = access(Path.c_str(), F_OK) != 0;
    Doubt = inQuotes(Each.Path) +
            (IsGone ? " has been removed" : " has changed") +
            " since the job read it";
    if (!IsGone && !Each.IsPolled && !(IsOpen && Each.Content == Digest{}))
      throw Refusal{Doubt, true};
  }
  for (const std::string &Path : Saved.Absent)
    if (access(Path.c_str(), F_OK) == 0)
      Doubt = inQuotes(Path) + ", which the job has looked for, is there now";
  for (const InputFile &Each : Saved.Listings)
    if (Each.Content != digestOfListing(Each.Path, true) &&
        Each.Content != digestOfListing(Each.Path, false))
      Doubt = inQuotes(Each.Path) + " has other files than the job has listed";
  return Doubt;
}

/// Returns 0 at the end. A stop must not wait for a slow pipe.
static size_t takeInput(char *Out, size_t Size) {
  for (pollfd Input{STDIN_FILENO, POLLIN, 0}; poll(&Input, 1, 50) <= 0;)
    if (pendingStop())
      throw Refusal{"standard input has not come"};
  return std::max<ssize_t>(0, read(STDIN_FILENO, Out, Size));
}

void requireSameStandardInput(const ProcessInputs &Saved) {
  // Nothing would prompt the user to type it again.
  if ((Saved.ReadSize == 0 && !Saved.HasReadToEnd) || isatty(STDIN_FILENO))
    return;
  Digest Read;
  std::string Undigested;
  std::vector<char> Buffer(MaxBlobSize);
  uint64_t Left = Saved.ReadSize;
  for (size_t Count = 1; Left != 0 && Count != 0; Left -= Count) {
    Count = takeInput(Buffer.data(), std::min<uint64_t>(Left, Buffer.size()));
    absorb(Read, Undigested.append(Buffer.data(), Count), false);
  }
  absorb(Read, Undigested, true);
  if (Left != 0 || Read != Saved.Read ||
      (Saved.HasReadToEnd && takeInput(Buffer.data(), 1) != 0))
    throw otherStandardInput();
}

} // namespace cuint
