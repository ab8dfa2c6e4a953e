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
  /// Begins to watch. Only one may exist, and it must last. Throws Failure.
  InputLog();
  static InputLog *active() { return Active; }
  /// Stops watching, as a forked child must.
  static void disown() { Active = nullptr; }

  /// The program has opened that descriptor, by a Path from the directory At.
  void noteOpened(int Number, int At, const char *Path);
  /// It has read Bytes from standard input, or with none has found its end.
  void noteRead(std::string_view Bytes);
  void noteVariable(const char *Name);

  /// Outputs are the paths that the job has changed. Throws Failure if the
  /// program has
  /// had an input that cannot be compared.
  ProcessInputs describe(const std::set<std::string> &Outputs);

  /// Adds the files that are Mapped, and digests files of up to Budget bytes in
  /// all.
  void complete(ProcessInputs &Inputs, const std::vector<SavedMapping> &Mapped,
                uint64_t Budget);

  /// In a restored process: takes over the new run's variables, where they
  /// differ from those that the last run was given, and the digests that were
  /// Saved.
  void resume(const std::vector<std::string> &Environment, uint64_t InputInode,
              const ProcessInputs &Saved);

private:
  void noteFile(const std::string &Path, const struct stat &Status);

  static inline std::atomic<InputLog *> Active{nullptr};

  std::mutex Lock;
  /// All but its files and variables.
  ProcessInputs Basics;
  std::map<std::string, InputFile> Files;
  /// What the process was given at its start.
  std::map<std::string, std::string> Given;
  /// The inode of that standard input, which the program may replace.
  uint64_t GivenInput;
  std::set<std::string, std::less<>> Asked;
  /// The end of standard input that Basics.Read does not cover yet.
  std::string Undigested;
  std::string Obstacle;
};

// Both sides of a comparison need these.

Digest digestOfArguments();
/// Returns the process's variables as "NAME=VALUE".
std::vector<std::string> currentEnvironment();
std::map<std::string, std::string>
variablesIn(const std::vector<std::string> &Environment);
/// Returns the paths of the executable and the libraries, without links.
std::vector<std::string> loadedFiles();

/// Returns a zero digest if the file cannot be read.
Digest digestOfFile(const std::string &Path);

/// Moves all whole blocks, or with IsEnd all bytes, from Bytes into a digest.
void absorb(Digest &SoFar, std::string &Bytes, bool IsEnd);

} // namespace cuint

#endif // CUINT_PROCESS_INPUTLOG_H
