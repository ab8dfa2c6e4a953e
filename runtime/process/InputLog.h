// Notes what the program takes from outside, so that neither its image nor its
// mark answers for other inputs: its command line, the files and the standard
// input that it reads, and the variables that it asks for.
#ifndef CUINT_PROCESS_INPUTLOG_H
#define CUINT_PROCESS_INPUTLOG_H

#include "process/SetUpLog.h"

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <sys/stat.h>

namespace cuint {

/// Any thread may call any member.
class InputLog {
public:
  /// Begins to watch. Only one may exist, and it must last. Working says
  /// whether the program has come past its set-up. GuardsOutput says that it
  /// calls cuint_is_catching_up. Throws Failure.
  InputLog(const std::atomic<bool> &Working, bool HasMarks, bool GuardsOutput);
  static InputLog *active() { return Active; }
  /// Stops watching, as a forked child must.
  static void disown() { Active = nullptr; }

  /// The program has opened a Path from the directory At, with those Flags.
  /// Number is the descriptor, or negative with errno set.
  void noteOpened(long Number, int At, const char *Path, int Flags);
  /// A call's Result, with errno if it is negative, may have told the code at
  /// Caller whether a Path from the directory At exists. This keeps errno.
  void noteTested(long Result, int At, const char *Path, const void *Caller);
  /// The code at Caller has read Bytes, or with none has found their end.
  void noteRead(int From, std::string_view Bytes, const void *Caller);
  /// The code at Caller has asked for a variable.
  void noteVariable(const char *Name, uint64_t Caller);

  /// Outputs are the paths that the job has changed. Throws Failure if the
  /// program has had an input that cannot be compared.
  ProcessInputs describe(const std::set<std::string> &Outputs);

  /// Adds the files that are Mapped, and digests as many files as there is time
  /// for.
  void complete(ProcessInputs &Inputs, const std::vector<SavedMapping> &Mapped,
                bool IsInHaste);

  /// The first mark has been reached. Own is the checkpoint's directory.
  void endSetUp(const std::string &Own);
  /// Outputs are the paths that the job has changed, if those are known.
  MarkInputs describeMark(const std::optional<std::set<std::string>> &Outputs);
  /// Gives the Saved files the paths that they have if the job has been moved.
  void relocate(MarkInputs &Saved) const;
  /// Throws Refusal unless this run, at its first mark, has the Saved inputs.
  /// A rank gives the paths that any rank has changed.
  void requireSame(const MarkInputs &Saved,
                   const std::optional<std::set<std::string>> &RankOutputs);
  /// Takes over what an earlier run has read, in work that this one skips.
  void inherit(const MarkInputs &Saved);

  /// In a restored process: takes over the new run's variables, where they
  /// differ from those that the last run was given, and the digests that were
  /// Saved.
  void resume(const std::vector<std::string> &Environment, uint64_t InputInode,
              const ProcessInputs &Saved);

private:
  void noteFile(const std::string &Path, const struct stat &Status);
  void noteContents(int Number, const std::string &Path, bool IsRelative,
                    int Flags);
  void noteStandardInput(std::string_view Bytes);
  bool isInSetUp() const { return SetUp && !SetUp->hasEnded(); }
  Digest digestOfInput() const;
  /// Returns the paths of the files that are neither code nor the system's.
  std::vector<std::string> pathsOfData() const;
  std::vector<InputFile> dataFiles(const std::set<std::string> &Outputs) const;

  static inline std::atomic<InputLog *> Active{nullptr};

  const std::atomic<bool> &IsWorking;
  /// A set-up that asks whether it is catching up may differ on purpose.
  const bool MaySkipPipes;
  std::mutex Lock;
  /// All but its files and variables.
  ProcessInputs Basics;
  std::map<std::string, InputFile> Files;
  /// Those that have been opened after the set-up.
  std::set<std::string> OpenedAtWork;
  std::set<std::string> Sought;
  std::set<std::string> Directories;
  /// What the process was given at its start.
  std::map<std::string, std::string> Given;
  /// The inode of that standard input, which the program may replace.
  std::atomic<uint64_t> GivenInput;
  /// The variables that it has asked for. With marks, each has the addresses of
  /// the code that asked, where 0 stands for an earlier run's.
  std::map<std::string, std::set<uint64_t>, std::less<>> Asked;
  /// The end of standard input that Basics.Read does not cover yet.
  std::string Undigested;
  std::string Obstacle;

  /// Only a program with marks has these.
  std::unique_ptr<SetUpLog> SetUp;
  Digest SetUpInput;
  PipeInputs SetUpPipes;
  /// Where the paths of the files led when they were opened.
  std::map<std::string, std::string> Targets;
};

} // namespace cuint

#endif // CUINT_PROCESS_INPUTLOG_H
