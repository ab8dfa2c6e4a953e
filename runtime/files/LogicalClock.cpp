#include "files/LogicalClock.h"

#include "files/Disk.h"

#include <fcntl.h>
#include <unistd.h>

namespace cuint {

constexpr const char *ClockName = "/clock";

// NFS fetches a file's size when it is opened, and publishes a write when it
// is closed. So each tick opens the file anew.
uint64_t tickClock(const std::string &Directory) {
  Descriptor File(Directory + ClockName,
                  O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW);
  require(write(File.get(), ".", 1) == 1, "write", File.path());
  const off_t Time = lseek(File.get(), 0, SEEK_CUR);
  require(close(File.release()) == 0 && Time > 0, "write", File.path());
  return Time;
}

void resetClock(const std::string &Directory) {
  unlink((Directory + ClockName).c_str());
}

} // namespace cuint
