// What a rank of an MPI job notes beyond a single process, so that its log can
// be merged with the others'.
//
// A rank cannot see who has made a file. It keeps the contents of those that it
// finds when it first looks at a path. Any file that appears there later is the
// work of another rank, unless that has left a sign in the stash to say that it
// has only moved it.
//
// Most files that a rank finds and that are younger than its log are the other
// ranks' output too, which a rollback does not need. They get only a part of
// the stash, so that they cannot crowd out the user's files.
#ifndef CUINT_FILES_RANKNOTES_H
#define CUINT_FILES_RANKNOTES_H

#include "files/Disk.h"
#include "files/FileHistory.h"

namespace cuint {

/// In a single process it notes nothing, and finds all worth keeping.
class RankNotes {
public:
  RankNotes(FileHistory &Own, Stash &Kept) : History(Own), Copies(Kept) {}

  /// Returns statusOf() the Path.
  std::optional<struct stat> look(const std::string &Path);
  /// A time just before the last look that found nothing.
  uint64_t lastVacancy() const { return LastVacancy; }
  /// A file of that Size is about to be moved in from where nothing is watched.
  void noteImport(TrackedFile &File, int64_t Size) const;
  /// The file has been found at a Path that did not name it before.
  void noteFound(TrackedFile &File, const std::string &Path, bool IsFirstLook);
  /// Whether that many more Bytes of the file are worth keeping.
  bool isWorthKeeping(const TrackedFile &File, uint64_t Bytes) const;
  void noteKept(const TrackedFile &File, const KeptFile &Kept) {
    YoungBytes += File.IsYoung ? Kept.Charge : 0;
  }
  /// Another process has cut the file down to that Size.
  void noteShrinking(TrackedFile &File, uint64_t Size);
  /// The file is about to gain a name.
  void noteMove(const TrackedFile &File);
  /// The file is about to lose a name, and no link in the stash could hold it.
  void noteRemovalByCopy(TrackedFile &File) const;
  /// The file is about to lose a name. Returns true if noteEnd() must follow.
  bool noteLostName(const TrackedFile &File);
  /// The file has lost its last name, and its inode is free for another.
  void noteEnd(TrackedFile &File);

private:
  std::string signOf(const TrackedFile &File) const;

  FileHistory &History;
  Stash &Copies;
  const uint64_t Began = wallClock();
  uint64_t LastVacancy = 0;
  uint64_t YoungBytes = 0;
};

/// Call it once the ranks' logs have been merged. Throws Failure.
void removeSigns(const std::string &Directory);

} // namespace cuint

#endif // CUINT_FILES_RANKNOTES_H
