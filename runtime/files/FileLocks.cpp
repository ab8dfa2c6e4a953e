#include "files/FileLocks.h"

#include "store/FileSystem.h"
#include "support/Log.h"

#include <fcntl.h>
#include <iterator>
#include <sstream>
#include <sys/file.h>

namespace cuint {

std::vector<SavedLock> locksIn(std::istream &&Details) {
  std::vector<SavedLock> Locks;
  // As in "lock: 1: POSIX ADVISORY WRITE 123 08:01:456 0 EOF".
  for (std::string Line; std::getline(Details, Line);) {
    std::istringstream In(Line);
    const std::vector<std::string> Words{std::istream_iterator<std::string>(In),
                                         {}};
    if (Words.size() != 9 || Words[0] != "lock:")
      continue;
    const uint64_t Start = std::stoull(Words[7]);
    Locks.push_back(
        {static_cast<uint64_t>(Words[2] == "POSIX"    ? F_SETLK
                               : Words[2] == "OFDLCK" ? F_OFD_SETLK
                                                      : 0),
         Words[4] == "WRITE", Start,
         Words[8] == "EOF" ? 0 : std::stoull(Words[8]) + 1 - Start});
  }
  return Locks;
}

void takeLock(int Number, const SavedLock &Lock, const std::string &Path) {
  const struct flock Region =
      lockOfBytes(Lock.IsExclusive ? F_WRLCK : F_RDLCK, Lock.Start, Lock.Size);
  if ((Lock.Command == 0
           ? ::flock(Number, (Lock.IsExclusive ? LOCK_EX : LOCK_SH) | LOCK_NB)
           : fcntl(Number, static_cast<int>(Lock.Command), &Region)) != 0 &&
      (errno == EAGAIN || errno == EACCES))
    throw Failure("another process has the job's lock on " + inQuotes(Path));
}

} // namespace cuint
