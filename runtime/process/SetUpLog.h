// What the set-up of a program with marks has found in files, directories and
// pipes.
//
// A jump joins the saved state to whatever a new set-up has computed, so both
// set-ups must have found the same.
//
// - A file is taken as it was when the set-up first opened it, so the job may
//   go on to change it. One that the run has itself written need not match.
// - Inputs may be staged in a new place for each run. So the files whose paths
//   only one set-up has had are paired by their names.
// - Logs and scripts gather beside inputs. So a listing counts only for the
//   kinds of names that the job has read there. A name's kind is its extension,
//   or "/" for a directory.
// - A file that both set-ups only ask for must exist for both or for neither. A
//   missing directory that the set-up goes on to make does not count, since a
//   child often makes it, and then it is not rolled back.
#ifndef CUINT_PROCESS_SETUPLOG_H
#define CUINT_PROCESS_SETUPLOG_H

#include "process/PipeLog.h"
#include "store/ProcessState.h"

#include <atomic>
#include <map>
#include <set>

namespace cuint {

class SetUpLog {
public:
  /// Started is the directory in which the job has started.
  explicit SetUpLog(std::string Started);

  /// The set-up has opened the File for reading, as that descriptor. Gives the
  /// File its digest, unless the set-up has read too much for that.
  void noteFile(int Number, InputFile &File);
  void noteListing(const std::string &Path);
  /// The code at Caller has asked whether the File exists.
  void noteTest(const InputFile &File, uint64_t Caller);
  PipeLog &pipes() { return Pipes; }
  /// Returns each such Caller, and each reader of a pipe, once.
  std::vector<uint64_t> callers() const;
  /// The first mark has been reached. Own is the checkpoint's directory. The
  /// files of the Scheduler, such as a list of nodes, are no inputs. Only the
  /// tests of the OwnCallers count.
  void end(const std::string &Own, const std::set<std::string> &Scheduler,
           const std::vector<uint64_t> &OwnCallers);
  /// Any thread may call this at any time.
  bool hasEnded() const { return HasEnded; }

  /// Adds to Out, whose list of files may have more digests. Read holds the
  /// paths of all data that the job has read so far.
  void describe(const std::vector<std::string> &Read, MarkInputs &Out);
  /// Throws Refusal unless the Saved set-up has found the same. RankOutputs are
  /// the paths that any rank has changed, which another may meet at any stage.
  void requireSame(const MarkInputs &Saved,
                   const std::set<std::string> &RankOutputs);

private:
  void requireSameFiles(const MarkInputs &Saved,
                        const std::set<std::string> &RankOutputs) const;
  void requireSameTests(const MarkInputs &Saved,
                        const std::set<std::string> &RankOutputs) const;

  struct FileTest {
    /// WasGone is the first answer.
    InputFile File;
    std::set<uint64_t> Callers;
  };

  const std::string Base;
  /// A file whose time is not before this has been written by this run.
  const uint64_t Began;
  std::map<std::string, InputFile> Files;
  /// These have all names, and only the kinds that earlier runs have read.
  std::map<std::string, InputListing> Listings;
  std::map<std::string, FileTest> Tests;
  PipeLog Pipes;
  uint64_t Digested = 0;
  std::atomic<bool> HasEnded{false};
};

} // namespace cuint

#endif // CUINT_PROCESS_SETUPLOG_H
