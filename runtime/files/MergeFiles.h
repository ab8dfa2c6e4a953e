// Joins what the ranks of an MPI job have recorded of their regular files.
//
// An inode's number is used again once its file is gone, and a device's number
// differs between nodes. So two records are taken for one file's if they have
// the same inode and share a name. A rank that renames a file has both names in
// its record, which joins the records of the others.
#ifndef CUINT_FILES_MERGEFILES_H
#define CUINT_FILES_MERGEFILES_H

#include "files/ChangeLog.h"

#include <set>

namespace cuint {

/// The Id that each Id of one log has in another.
using IdMap = std::map<uint64_t, uint64_t>;

struct MergedFiles {
  std::map<uint64_t, StoredFile> Files;
  /// The two differ where the job has removed a file, and made another with the
  /// same name and inode. A rank may have one record of both.
  IdMap FirstIds;
  IdMap LastIds;
  /// The inodes of the files that the ranks have found, and then changed.
  std::set<uint64_t> ChangedInodes;
  /// The order of the changes to one of the files is unknown.
  bool HasGap = false;
};

/// OnDisk has the present status of the files, by their inodes.
MergedFiles mergeFiles(std::vector<StoredFile> Views,
                       const std::map<uint64_t, struct stat> &OnDisk);

} // namespace cuint

#endif // CUINT_FILES_MERGEFILES_H
