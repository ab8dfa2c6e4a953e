// What the job has done to the user's files, as plain data.
//
// The job's life is divided into epochs. The first begins at its start, and
// another at each mark that a rerun may jump to, at each image and before each
// rollback. The first change to a path or file in an epoch records what was
// there. So the state at the beginning of epoch E is the first one recorded in
// E or later, or else the present one.
//
// Only the ranks of an MPI job note when they have done something. Those times
// are by the clock in LogicalClock.h.
#ifndef CUINT_FILES_RECORDS_H
#define CUINT_FILES_RECORDS_H

#include "store/Tagged.h"

#include <sys/stat.h>

namespace cuint {

constexpr uint64_t FirstEpoch = 1;

/// What a path names.
struct Entry {
  /// The type and permissions, as in st_mode; 0 if there is nothing. A regular
  /// file has its permissions in its own record.
  uint64_t Mode = 0;
  /// The Id of a regular file.
  uint64_t File = 0;
  /// The text of a symbolic link.
  std::string Target{};
  CUINT_STORED(Mode, File, Target)
};

inline Entry entryOfFile(uint64_t Id) { return {S_IFREG, Id}; }

inline bool isSameEntry(const Entry &A, const Entry &B) {
  return (A.Mode & S_IFMT) == (B.Mode & S_IFMT) && A.File == B.File &&
         A.Target == B.Target;
}

struct PastEntry {
  uint64_t Epoch = 0;
  Entry Was;
  CUINT_STORED(Epoch, Was)
};

inline std::string absoluteIn(const std::string &Base,
                              const std::string &Path) {
  return Path[0] == '/' ? Path : Base + "/" + Path;
}

/// The inverse of absoluteIn().
inline std::string relativeTo(const std::string &Base, std::string Path) {
  if (Path.size() > Base.size() && Path[Base.size()] == '/' &&
      Path.compare(0, Base.size(), Base) == 0)
    Path.erase(0, Base.size() + 1);
  return Path;
}

struct PathRecord {
  /// It is relative if it lies in the directory in which the job started, so
  /// that the job can be moved with that.
  std::string Path;
  /// This is recorded before the change is made. After a kill, the path may
  /// still name what it did Before.
  Entry Now;
  Entry Before;
  std::vector<PastEntry> Past;
  /// When it was first seen.
  uint64_t Seen = 0;
  CUINT_STORED(Path, Now, Before, Past, Seen)
  /// How often this process has set it.
  uint64_t Updates = 0;
};

/// How contents have come to be lost, for lack of room to keep them.
enum class Loss : uint8_t {
  None,
  /// The file was emptied or removed, as a rerun will do again.
  Replaced,
  /// A part was overwritten, so a rerun would find a mixture.
  Patched,
};

struct PastContents {
  uint64_t Epoch = 0;
  uint64_t Size = 0;
  uint64_t Modified = 0;
  Loss Lost = Loss::None;
  CUINT_STORED(Epoch, Size, Modified, Lost)
};

/// A file in the stash.
struct KeptFile {
  std::string Name;
  /// The bytes that it counts against CUINT_FILES_LIMIT.
  uint64_t Charge = 0;
  CUINT_STORED(Name, Charge)
};

/// Bytes of a file, as they were before they were first overwritten in an
/// epoch.
struct Piece {
  uint64_t Epoch = 0;
  uint64_t Offset = 0;
  uint64_t Size = 0;
  KeptFile Copy;
  uint64_t Seen = 0;
  /// A rank may find the bytes cut off already, and so have no Copy. This is
  /// the loss unless another rank has kept them.
  Loss Missed = Loss::None;
  CUINT_STORED(Epoch, Offset, Size, Copy, Seen, Missed)
};

/// A regular file, whatever its names. Its past contents are its Pieces, the
/// earliest first, and for the rest its present bytes. So an append costs only
/// a length.
struct FileRecord {
  uint64_t Id = 0;
  /// The epoch in which the job created it, or 0.
  uint64_t Born = 0;
  uint64_t Mode = 0;
  std::vector<PastContents> Past;
  std::vector<Piece> Pieces;
  /// A hard link that holds the file while it has no name.
  KeptFile Link;
  /// When it was made or first changed, and until then when it was first seen.
  uint64_t Seen = 0;
  /// Only a rank has these three: when it found the place free for the file
  /// that it then made, or 0; when it copied the file in order to remove it, or
  /// 0; and aliasOf() each path at which it has seen the file.
  uint64_t Begun = 0;
  uint64_t Removed = 0;
  std::vector<std::string> Aliases{};
  /// The least size to which a rank has seen the file shrink. That may be
  /// another rank's doing, which shows only when the logs are merged.
  std::optional<uint64_t> Shortest{};
  CUINT_STORED(Id, Born, Mode, Past, Pieces, Link, Seen, Begun, Removed,
               Aliases, Shortest)
};

/// Ranks may reach one directory by different paths.
inline std::string aliasOf(const std::string &Path) {
  return Path.substr(Path.rfind('/') + 1);
}

/// The alias of a file that has several hard links.
constexpr const char *AnyName = "";

/// Whether the job is likely to write more to a file. A resume that skips the
/// job's earlier work cannot do without one that is not Finished.
// NOLINTNEXTLINE(performance-enum-size): a FileStamp must have no padding
enum class Writing : uint16_t {
  Finished,
  /// The job has come back to it in a later epoch than the one in which it was
  /// made, as it does to a log.
  Recurring,
  /// It was open as the last epoch began, and is finished once it is closed.
  Open,
};

/// How the job has left a file, by which a change of someone else's is known.
/// It is stored as these bytes, and updated in place.
struct FileStamp {
  uint64_t Inode = 0;
  /// While a change is in progress, the size may be anywhere from Size to
  /// MostSize.
  uint64_t Size = 0;
  uint64_t MostSize = 0;
  /// It is 0 while the job is writing the file.
  uint64_t Modified = 0;
  /// The bytes that this process has appended. A rank that removes the file
  /// takes its size off, since the next file may have the same name and inode.
  int64_t Growth = 0;
  /// The job has changed it other than by appending.
  uint16_t IsRewritten = 0;
  Writing Stage = Writing::Finished;
  /// Someone else has changed it while the job ran.
  uint16_t IsShared = 0;
  /// This rank has removed it, and its inode is free.
  uint16_t HasEnded = 0;
};

/// An unfinished file that someone else has removed or shortened while the job
/// ran. The epochs above After and up to UpTo need what it held.
struct LostOutput {
  uint64_t After = 0;
  uint64_t UpTo = 0;
  std::string Path;
  CUINT_STORED(After, UpTo, Path)
};

/// A file that the job has not made, and whose changes before the mark of that
/// Epoch have been rolled back for the set-up. A jump must make them again.
struct UndoneOutput {
  uint64_t Epoch = 0;
  std::string Path;
  uint64_t Size = 0;
  /// The file's Id at the mark. It is 0 if the job has only appended, since the
  /// Size then tells whether all is there, even if the set-up has written it.
  uint64_t File = 0;
  CUINT_STORED(Epoch, Path, Size, File)
};

/// The epochs to which the files can be put back, beside the first and the
/// current one.
struct KeptEpochs {
  /// Tells this history from those of other jobs in the same directory.
  uint64_t History = 0;
  /// The directory in which the process started, and that of its log.
  std::string Base;
  std::string Directory;
  /// Those of the marks of the last two checkpoints, oldest first, and of one
  /// that is being saved.
  std::vector<uint64_t> Saved;
  uint64_t Saving = 0;
  /// The one that began before the last rollback.
  uint64_t Found = 0;
  /// A change could not be recorded.
  bool HasGap = false;
  /// Those of the last two images that were saved, and of later tries.
  std::vector<uint64_t> Images;
  std::vector<LostOutput> Lost;
  std::vector<UndoneOutput> Undone;
  /// It differs in a copy of the job, whose files have other inodes too.
  uint64_t BaseInode = 0;
  CUINT_STORED(History, Base, Directory, Saved, Saving, Found, HasGap, Images,
               Lost, Undone, BaseInode)
};

/// Returns the record of the state at the beginning of Epoch, or null if that
/// is the present state.
template <typename List>
auto pastAt(List &Past, uint64_t Epoch) -> decltype(&Past[0]) {
  for (auto &Each : Past)
    if (Each.Epoch >= Epoch)
      return &Each;
  return nullptr;
}

inline const Entry &entryAt(const PathRecord &Record, uint64_t Epoch) {
  const PastEntry *const Past = pastAt(Record.Past, Epoch);
  return Past ? Past->Was : Record.Now;
}

inline bool fitsStamp(const FileStamp &Stamp, const struct stat &Status) {
  const uint64_t Size = Status.st_size;
  return Size >= Stamp.Size && Size <= Stamp.MostSize &&
         (Stamp.Modified == 0 ||
          Stamp.Modified == static_cast<uint64_t>(nanosOf(Status.st_mtim)));
}

inline void restamp(FileStamp &Stamp, const struct stat &Status,
                    bool IsBeingWritten) {
  Stamp.Inode = Status.st_ino;
  Stamp.Size = Stamp.MostSize = Status.st_size;
  Stamp.Modified = IsBeingWritten ? 0 : nanosOf(Status.st_mtim);
}

} // namespace cuint

#endif // CUINT_FILES_RECORDS_H
