// All of the store's file access, so that tests can fail each operation and
// drop what was not synced. Every operation throws Failure.
#ifndef CUINT_STORE_FILESYSTEM_H
#define CUINT_STORE_FILESYSTEM_H

#include "support/Log.h"

#include <cstddef>
#include <cstdint>
#include <fcntl.h>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace cuint {

/// The disk or the quota is full.
class NoRoom : public Failure {
public:
  using Failure::Failure;
};

struct FileState {
  uint64_t Size;
  /// Changes when the file is written or replaced.
  uint64_t Stamp;
};

class File {
public:
  virtual ~File() = default;
  virtual uint64_t size() = 0;
  /// Reads exactly Size bytes.
  virtual void read(uint64_t Offset, void *Data, size_t Size) = 0;
  virtual void write(uint64_t Offset, const void *Data, size_t Size) = 0;
  /// Like read() and write(), but they bypass the system's cache if the bytes
  /// are aligned and the file system can. Several threads may call them at
  /// once.
  virtual void readDirect(uint64_t Offset, void *Data, size_t Size) {
    read(Offset, Data, Size);
  }
  virtual void writeDirect(uint64_t Offset, const void *Data, size_t Size) {
    write(Offset, Data, Size);
  }
  virtual void truncate(uint64_t Size) = 0;
  /// Punches a hole, if the file system can and the file has no second name, as
  /// in a backup.
  virtual void discard(uint64_t Offset, uint64_t Size) = 0;
  /// For a file that is about to be removed. If the system can, it frees the
  /// file's blocks only after this process has ended, and nothing waits for
  /// that.
  virtual void freeAfterExit() {}
  virtual void sync() = 0;
  /// False if the file has been removed, or another has taken its name.
  virtual bool stillHasItsName() = 0;
  /// Whether it is this user's, and no other can write it.
  virtual bool isPrivate() { return false; }
};

/// The files of one directory.
class FileSystem {
public:
  virtual ~FileSystem() = default;
  virtual std::vector<std::string> list() = 0;
  /// Returns nothing if there is no such file.
  virtual std::optional<FileState> stateOf(const std::string &Name) = 0;
  /// The free bytes, as far as the system tells; else very many.
  virtual uint64_t room() = 0;
  /// Creates a file that only its owner can read. Fails if the name is taken.
  virtual std::unique_ptr<File> create(const std::string &Name) = 0;
  virtual std::unique_ptr<File> open(const std::string &Name) = 0;
  virtual std::unique_ptr<File> openToChange(const std::string &Name) = 0;
  virtual void rename(const std::string &From, const std::string &To) = 0;
  /// Removes Name if it is a regular file, the only kind that the store makes.
  virtual void remove(const std::string &Name) = 0;
  /// Makes the names in the directory durable.
  virtual void syncNames() = 0;
  /// Locks the file Name, creating it, until this object or the process is
  /// gone. False if another process has the lock.
  virtual bool tryLock(const std::string &Name) = 0;
  /// False if tryLock() has failed, or the locked file has been removed since.
  virtual bool hasLock() = 0;
};

/// Creates Directory if need be; on a full or read-only disk, it tries again at
/// each use. A relative path is resolved now, since the program may change its
/// working directory.
std::unique_ptr<FileSystem> openDirectory(const std::string &Directory);
/// Like openDirectory(), but listing the directory does not create it.
std::unique_ptr<FileSystem> visitDirectory(const std::string &Directory);

/// Describes a record lock on Count bytes of a file. A Count of 0 reaches to
/// the end.
flock lockOfBytes(short Kind, uint64_t First = 0, uint64_t Count = 0);

/// If a standard stream is closed, what is printed there must not land in a
/// file of the runtime's. Takes and gives a descriptor, or -1.
int moveAboveStandardStreams(int Descriptor);

/// Has NFS ask its server which names Directory has. It would otherwise take a
/// name that it has once missed to be missing for half a minute or more.
void refreshNames(const std::string &Directory);

} // namespace cuint

#endif // CUINT_STORE_FILESYSTEM_H
