// What a mark and a jump must do for the files that the program has open or
// mapped.
#ifndef CUINT_FILES_OPENFILES_H
#define CUINT_FILES_OPENFILES_H

#include "files/FileWatch.h"
#include "store/Checkpoint.h"

namespace cuint {

/// Returns the different offsets at which its descriptors would write the file.
std::set<uint64_t> offsetsIn(const TrackedFile &File);

/// Lists the files that the program is writing elsewhere than at their end. The
/// caller has the tracker's lock.
std::vector<FileOffset> offsetsOfOpenFiles(FileWatch &Watch);

/// Begins an epoch for a mark, and describes the files in Mark. The program's
/// streams must be flushed.
void markFiles(FileWatch &Watch, MarkedOutput &Mark);

/// Looks at each file that is being written, to learn how the job leaves it.
/// With IsEnd it will write no more. The caller has the tracker's lock.
void checkOpenFiles(FileWatch &Watch, FileTracker &Files, bool IsEnd);

/// Records that those Bytes of a file are about to be mapped, shared and
/// writable.
FileWatch::Preparation mapping(const Range &Bytes);

/// Has Watch take up the files that a restored process has open or mapped.
void adoptOpenFiles(FileWatch &Watch, const ProcessState &Restored);

/// Returns the path of each descriptor of the process.
std::map<int, std::string> pathsOfDescriptors();

struct OpenDescriptors {
  std::map<int, std::string> Paths;
  std::map<int, std::vector<SavedLock>> Locks;
};
/// This must come before a rollback, since closing any descriptor of a file
/// drops the process's locks on it.
OpenDescriptors describeDescriptors();

/// Has the descriptors that were open Before follow a rollback that has Changed
/// those paths. One that writes goes to its place in Offsets, or else to the
/// file's end. All take their locks again. Returns those that now have another
/// file. Throws Failure.
std::vector<int> followFiles(const OpenDescriptors &Before,
                             const FileHistory &History,
                             const std::set<std::string> &Changed,
                             const std::vector<FileOffset> &Offsets);

} // namespace cuint

#endif // CUINT_FILES_OPENFILES_H
