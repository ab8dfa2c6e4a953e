// The program's system calls that take a path, turned into changes for the
// tracker.
#ifndef CUINT_FILES_PATHCALLS_H
#define CUINT_FILES_PATHCALLS_H

#include "files/FileTracker.h"
#include "files/PathResolver.h"
#include "host/LibcHooks.h"

namespace cuint {

/// A path as the *at() calls take it.
struct PathArgument {
  int At;
  const char *Name;
};

/// Each member makes the call and returns its result; or returns nothing,
/// having found that the call changes nothing that is rolled back. It throws
/// Failure, before the call, if a path cannot be examined.
class PathCalls {
public:
  using Result = std::optional<long>;

  PathCalls(FileTracker &Owner, const std::string &Directory)
      : Tracker(Owner), History(Owner.history()),
        Resolver(History.epochs().Base, Directory) {}

  /// Returns the path's record, or null. With Follows, that of the end of a
  /// chain of links.
  PathRecord *find(const PathArgument &Path, bool Follows = false);

  /// Opens the file that Path names, or creates it. Sets Opened to its Id.
  Result open(PathRecord &Path, int Flags, const SystemCall &Call,
              uint64_t &Opened);
  /// Makes a directory, a symbolic link or a FIFO.
  Result make(const PathArgument &Path, const Entry &Made,
              const SystemCall &Call);
  Result remove(const PathArgument &Path, const SystemCall &Call);
  Result link(const PathArgument &From, const PathArgument &To, int Flags,
              const SystemCall &Call);
  Result rename(const PathArgument &From, const PathArgument &To,
                unsigned Flags, const SystemCall &Call);

  void forgetDirectories() { Resolver.forget(); }

private:
  void addMoves(PathRecord *From, PathRecord *To,
                std::map<PathRecord *, Entry> &Next);

  FileTracker &Tracker;
  FileHistory &History;
  PathResolver Resolver;
};

} // namespace cuint

#endif // CUINT_FILES_PATHCALLS_H
