#include "process/InputCheck.h"

#include "host/RuntimeCopies.h"
#include "process/InputLog.h"
#include "process/ProcFiles.h"
#include "support/Algorithms.h"
#include "support/Log.h"

#include <fcntl.h>
#include <filesystem>
#include <sys/mman.h>
#include <unistd.h>

namespace cuint {
namespace {

bool isSameFile(const InputFile &Saved) {
  struct stat Status{};
  if (stat(Saved.Path.c_str(), &Status) != 0)
    return Saved.WasGone;
  return Saved.Size == static_cast<uint64_t>(Status.st_size) &&
         (Saved.Modified == static_cast<uint64_t>(nanosOf(Status.st_mtim)) ||
          (Saved.Content != Digest{} &&
           Saved.Content == digestOfFile(Saved.Path)));
}

/// These tell where and when a job runs, and not what it computes.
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

} // namespace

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

void requireSameVariables(const ProcessInputs &Saved) {
  // An interpreter takes them all at its start.
  const bool HasAllBeenRead = !isOwnObject("");
  std::map<std::string, InputVariable> Variables;
  for (const InputVariable &Each : Saved.Variables)
    Variables[Each.Name] = Each;
  const std::map<std::string, std::string> Now =
      variablesIn(currentEnvironment());
  for (const auto &[Name, Value] : Now)
    Variables.try_emplace(Name);
  for (const auto &[Name, Then] : Variables)
    if (const auto Found = Now.find(Name);
        Then.Value !=
            (Found == Now.end() ? Digest{} : digestOf(Found->second)) &&
        !isOfScheduler(Name) && (Then.WasRead || HasAllBeenRead))
      throw Refusal{
          "the variable " + Name + " has changed since the job read it", true};
}

void requireSameFiles(const ProcessInputs &Saved, const ProcessState &Process) {
  // A rollback cannot know the time of a file that was being written.
  std::set<std::string> InUse;
  for (const SavedDescriptor &Each : Process.Descriptors)
    if (Each.Kind == DescriptorKind::Named &&
        (Each.Flags & O_ACCMODE) != O_RDONLY)
      InUse.insert(Each.Text);
  for (const SavedMapping &Each : Process.Mappings)
    if (Each.Kind == Backing::SharedFile)
      InUse.insert(Each.Path);
  for (const InputFile &Each : Saved.Files)
    if (std::error_code Ignored;
        !isSameFile(Each) &&
        (!Each.IsOutput || InUse.count(std::filesystem::weakly_canonical(
                               Each.Path, Ignored)) == 0))
      throw Refusal{inQuotes(Each.Path) + " has changed since the job read it",
                    true};
}

void requireSameStandardInput(const ProcessInputs &Saved) {
  if (Saved.ReadSize == 0 && !Saved.HasReadToEnd)
    return;
  Digest Read;
  std::string Undigested;
  std::vector<char> Buffer(MaxBlobSize);
  uint64_t Left = Saved.ReadSize;
  for (ssize_t Count = 1; Left != 0 && Count > 0; Left -= Count) {
    Count = std::max<ssize_t>(0, read(STDIN_FILENO, Buffer.data(),
                                      std::min<uint64_t>(Left, Buffer.size())));
    absorb(Read, Undigested.append(Buffer.data(), Count), false);
  }
  absorb(Read, Undigested, true);
  if (Left != 0 || Read != Saved.Read ||
      (Saved.HasReadToEnd && read(STDIN_FILENO, Buffer.data(), 1) > 0))
    throw Refusal{"standard input is not what the job has read", true};
}

} // namespace cuint
