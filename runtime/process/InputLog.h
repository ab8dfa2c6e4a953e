// Notes what the program takes from outside, so that its image never answers
// for other inputs: its command line, the files and the standard input that it
// reads, and the variables that it asks for.
#ifndef CUINT_PROCESS_INPUTLOG_H
#define CUINT_PROCESS_INPUTLOG_H

#include "store/ProcessState.h"

#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <sys/stat.h>

namespace cuint {

/// Any thread may call any member.
class InputLog {
public:
  /// Begins to watch. Only one may exist, and it must last. Working says
  /// whether the program has come past its set-up. Throws Failure.
  explicit InputLog(const std::atomic<bool> &Working);
  static InputLog *active() { return Active; }
  /// Stops watching, as a forked child must.
  static void disown() { Active = nullptr; }

  /// The program has opened a Path from the directory At, with those Flags.
  /// Number is the descriptor, or negative with errno set.
  void noteOpened(long Number, int At, const char *Path, int Flags);
  /// It has read Bytes from standard input, or with none has found its end.
  void noteRead(std::string_view Bytes);
  void noteVariable(const char *Name);

  /// Outputs are the paths that the job has changed. Throws Failure if the
  /// program has had an input that cannot be compared.
  ProcessInputs describe(const std::set<std::string> &Outputs);

  /// Adds the files that are Mapped, and digests as many files as there is time
  /// for.
  void complete(ProcessInputs &Inputs, const std::vector<SavedMapping> &Mapped,
                bool IsInHaste);

  /// Lists the files of data that the program has read, less its Outputs and
  /// those that it polls.
  std::vector<InputFile> dataFiles(const std::set<std::string> &Outputs);
  /// Takes over those that an earlier run has read, in work that this one
  /// skips.
  void inherit(const std::vector<InputFile> &Saved);

  /// In a restored process: takes over the new run's variables, where they
  /// differ from those that the last run was given, and the digests that were
  /// Saved.
  void resume(const std::vector<std::string> &Environment, uint64_t InputInode,
              const ProcessInputs &Saved);

private:
  void noteFile(const std::string &Path, const struct stat &Status);
  void noteContents(int Number, const std::string &Path, int Flags);

  static inline std::atomic<InputLog *> Active{nullptr};

  const std::atomic<bool> &IsWorking;
  std::mutex Lock;
  /// All but its files and variables.
  ProcessInputs Basics;
  std::map<std::string, InputFile> Files;
  /// Where their paths led when they were opened.
  std::map<std::string, std::string> Targets;
  /// Those that have been opened after the set-up.
  std::set<std::string> OpenedAtWork;
  std::set<std::string> Sought;
  std::set<std::string> Directories;
  /// What the process was given at its start.
  std::map<std::string, std::string> Given;
  /// The inode of that standard input, which the program may replace.
  uint64_t GivenInput;
  std::set<std::string, std::less<>> Asked;
  /// The end of standard input that Basics.Read does not cover yet.
  std::string Undigested;
  std::string Obstacle;
};

} // namespace cuint

#endif // CUINT_PROCESS_INPUTLOG_H
