// The file operations that the units of this folder share.
#ifndef CUINT_FILES_DISK_H
#define CUINT_FILES_DISK_H

#include "support/Log.h"
#include "support/Range.h"

#include <optional>
#include <set>
#include <string>
#include <sys/stat.h>
#include <utility>

namespace cuint {

/// Owns a descriptor of the runtime's. It leaves the program's locks on the
/// file as they are.
class Descriptor {
public:
  /// Opens the file, above the standard streams. Throws Failure.
  Descriptor(std::string Where, int Flags, mode_t Mode = S_IRUSR | S_IWUSR);
  Descriptor(const Descriptor &) = delete;
  Descriptor &operator=(const Descriptor &) = delete;
  ~Descriptor();

  /// Shields it from the program; see host/LastingDescriptors.h.
  Descriptor &keep();
  int get() const { return Number; }
  int release() { return std::exchange(Number, -1); }
  const std::string &path() const { return Path; }

private:
  std::string Path;
  int Number;
};

/// Throws Failure, with the reason in errno, unless IsDone.
void require(bool IsDone, const char *Action, const std::string &Path);

/// Returns nothing if there is no such path. It does not follow a link. Throws
/// Failure.
std::optional<struct stat> statusOf(const std::string &Path);

/// Returns "" if Path is no symbolic link.
std::string targetOf(const std::string &Path);

std::string pathOfDescriptor(int Number);

/// Whether two descriptors of one file also share their offset and flags.
bool areDuplicates(int First, int Second);

/// Copies the Bytes of From to Offset in To. Throws Failure.
void copyBytes(int From, Range Bytes, const Descriptor &To, uint64_t Offset);

/// Writes all of Bytes at Offset. Path is for the message. Throws Failure.
void writeBytes(int To, std::string_view Bytes, uint64_t Offset,
                const std::string &Path);

/// Makes those files and directories durable, as far as they exist. Throws
/// Failure.
void syncPaths(const std::set<std::string> &Paths);

inline std::string parentOf(const std::string &Path) {
  return Path.substr(0, std::max<size_t>(1, Path.rfind('/')));
}

/// Returns a number from which to count, such that no other process uses the
/// same ones.
uint64_t randomNumber();

uint64_t wallClock();

/// A file server gives files their times by its own clock. This sets those of
/// the File, and returns that clock or the wall clock, whichever is ahead.
uint64_t touch(int File);

} // namespace cuint

#endif // CUINT_FILES_DISK_H
