// The file that holds the records of the job's changes. docs/internals.md has
// its bytes.
#ifndef CUINT_FILES_CHANGELOG_H
#define CUINT_FILES_CHANGELOG_H

#include "files/Records.h"
#include "host/MappedFile.h"

#include <map>
#include <set>

namespace cuint {

/// A log's first bytes, which are updated in place.
struct LogHeader {
  std::array<char, 8> Magic{'C', 'U', 'I', 'N', 'T', 'L', 'O', 'G'};
  uint64_t Version = 1;
  /// The records up to here are durable, so a bad one among them is damage.
  uint64_t SyncedEnd = 0;
  /// When the job last looked and had changed files, by the wall clock or the
  /// file system's, whichever is ahead.
  uint64_t Heartbeat = 0;
  /// Tells which boot of which machine wrote the log.
  uint64_t Boot = 0;
  /// The process has closed the log, so no record is missing.
  uint8_t IsSealed = 0;
  /// The program has ended by itself, and not because it was told to.
  uint8_t HasFinished = 0;
  /// The disk has refused later records.
  uint8_t IsCutShort = 0;
  /// It has ended with status 0 after a signal that may only have asked for a
  /// report.
  uint8_t MayHaveFinished = 0;
  std::array<uint8_t, 4> Unused{};
};

using StoredFile = std::pair<FileRecord, FileStamp>;

/// The last record of each path and file in a log.
struct LogContents {
  LogHeader Header;
  KeptEpochs Epochs;
  std::map<std::string, PathRecord> Paths;
  /// The last file that each path has named, in any record.
  std::map<std::string, uint64_t> LastFiles;
  std::map<uint64_t, StoredFile> Files;
  /// Only for ranks whose logs have just been merged: see MergedFiles.
  std::set<uint64_t> ChangedInodes;
};

/// Returns the last epoch that the log tells of, or 0.
uint64_t lastEpochOf(const LogContents &Log);

/// Throws Failure if the log is damaged, or if another user could have written
/// it.
LogContents readLog(const std::string &Path);

/// Whether the log's last records may have been lost with its machine.
bool mayLackRecords(const LogHeader &Header);

/// Each adds a record to Out. That of a file ends with its stamp.
void encodeRecord(std::string &Out, const KeptEpochs &Epochs);
void encodeRecord(std::string &Out, const PathRecord &Path);
void encodeRecord(std::string &Out, const FileRecord &File,
                  const FileStamp &Stamp);

/// Writes a log through a mapping, so that a record costs no system call. The
/// process holds a lock on it.
class ChangeLog {
public:
  ChangeLog() : Map(uint64_t{1} << 30) {}

  /// Atomically and durably puts a log of those Records at Path. Throws
  /// Failure.
  void replace(const std::string &Path, std::string_view Records);
  /// Path is for the message. Throws Failure.
  void append(const std::string &Path, std::string_view Record);
  /// Updates the stamp of the file whose record has that end.
  void update(uint64_t RecordEnd, const FileStamp &Stamp);
  /// Renews the Heartbeat.
  void beat() { header().Heartbeat = takeHeartbeat(descriptor()); }
  /// How far the wall clock was behind the file system's at the last heartbeat.
  uint64_t clockLag() const { return ClockLag; }

  bool isOpen() const { return Map.isMapped(); }
  bool hasBeenWritten() const { return End != 0; }
  /// Whether most records are likely to have been outdated by later ones.
  bool isBloated() const { return End > 4 * FirstEnd + (64 << 20); }
  LogHeader &header() { return *reinterpret_cast<LogHeader *>(Map.data()); }
  uint64_t end() const { return End; }
  int descriptor() const { return Map.descriptor(); }

  /// Closes the log, and notes in the one at Path, if any, that records are
  /// missing.
  void abandon(const std::string &Path);
  void close() { Map.unmap(); }

private:
  uint64_t takeHeartbeat(int File);

  MappedFile Map;
  uint64_t ClockLag = 0;
  uint64_t FirstEnd = 0;
  uint64_t End = 0;
  uint64_t Allocated = 0;
};

/// Whether a process other than this one is writing the log at Path.
bool isLogInUse(const std::string &Path);

} // namespace cuint

#endif // CUINT_FILES_CHANGELOG_H
