// Takes the program's system calls that change files, from any thread. It knows
// which descriptor writes which file, and has the one lock of the tracker.
#ifndef CUINT_FILES_FILEWATCH_H
#define CUINT_FILES_FILEWATCH_H

#include "files/PathCalls.h"
#include "files/Transcript.h"
#include "host/Signals.h"
#include "support/Holding.h"

#include <memory>
#include <mutex>
#include <sys/uio.h>

namespace cuint {

/// While one exists, the thread's system calls are made as they are. It also
/// keeps a signal handler out of the code that it has interrupted.
class Unwatched {
public:
  Unwatched() : WasSet(std::exchange(IsSet, true)) {}
  Unwatched(const Unwatched &) = delete;
  Unwatched &operator=(const Unwatched &) = delete;
  ~Unwatched() { IsSet = WasSet; }
  static bool isSet() { return IsSet; }
  /// For the thread that ends the process.
  static void setForGood() { IsSet = true; }

private:
  static inline thread_local bool IsSet = false;
  const bool WasSet;
  OutsideProgram Scope;
};

class FileWatch {
public:
  /// Stands for the descriptor's own offset.
  static constexpr int64_t AtOffset = -1;

  /// Either may be null. Directory is that of the checkpoint.
  FileWatch(FileTracker *Files, Transcript *Output,
            const std::string &Directory);

  // Each of these makes Call, and returns as that does.

  /// Body is one of the members of PathCalls, or else calls those.
  template <typename Callable>
  long changePaths(const SystemCall &Call, const Callable &Body) {
    if (!Paths || !isInProgram() || !HoldGate::pass())
      return Call.cancellably();
    PathCalls::Result Result;
    std::string Unexamined;
    withTracker([&](FileTracker &Files) {
      try {
        Result = Body(*Paths);
      } catch (const Failure &Error) {
        Unexamined = Error.what();
      }
      const int Error = errno;
      Files.history().tidy();
      noteChange();
      errno = Error;
    });
    // That may block, as on a FIFO.
    return Result ? *Result : callUnrecorded(Call, Unexamined);
  }
  long open(const PathArgument &Path, int Flags, const SystemCall &Call);
  /// The call writes Size bytes. Data is the first Count parts of them, or null
  /// if they come from another file.
  long write(int To, int64_t Offset, const iovec *Data, size_t Count,
             uint64_t Size, const SystemCall &Call);
  /// Prepare records what the call is about to do to the file, which is then
  /// looked at again.
  using Preparation = std::function<void(FileTracker &, TrackedFile &)>;
  long alter(int Number, const SystemCall &Call, const Preparation &Prepare);
  long alter(const PathArgument &Path, bool Follows, const SystemCall &Call,
             const Preparation &Prepare);
  /// The descriptor is a new duplicate. Its file may be known by no other when
  /// it is first written.
  void noteDuplicate(int Number) { roleOf(Number); }
  /// The descriptor is about to be closed, or to be replaced.
  void release(int Number);
  /// Does that, and returns true, if nothing that is written to it is watched.
  bool releaseIfIdle(int Number) {
    Slot *const Own = slotOf(Number);
    Role Use = Role::Ignored;
    return !Own || Own->Use.compare_exchange_strong(Use, Role::Unknown) ||
           Use == Role::Unknown;
  }
  bool isOutput(int Number) { return roleOf(Number) == Role::Output; }
  bool isIgnored(int Number) {
    return !slotOf(Number) || slotOf(Number)->Use == Role::Ignored;
  }

  /// Takes up a descriptor that the program has from elsewhere, or whose file
  /// has been replaced.
  void adopt(int Number);

  /// Runs Action with the lock, if files are tracked.
  template <typename Callable> void withTracker(const Callable &Action) {
    const Unwatched Scope;
    if (const std::lock_guard<std::mutex> Held(Lock); Tracker)
      Action(*Tracker);
  }
  /// In a restored process: turns to the new run's records and standard
  /// streams, and forgets all descriptors.
  void rebind(FileTracker *Files, Transcript *Output,
              const std::string &Directory);
  /// Runs Replace with the lock, once no write is in progress, and turns to the
  /// tracker that it returns. The last one may be gone by then.
  void replaceTracker(const std::function<FileTracker *()> &Replace);
  /// Holds up all later changes for good. Returns the tracker, or null if there
  /// is none or its lock cannot be had.
  FileTracker *freeze();
  void forgetDirectories() { Paths->forgetDirectories(); }

  /// How often threads other than this one have changed files.
  uint64_t changesByOthers() const { return AllChanges - OwnChanges; }
  uint64_t changes() const { return AllChanges; }
  /// The files that the program has open for writing, each once. The caller has
  /// the lock.
  std::vector<TrackedFile *> openFiles();

private:
  enum class Role : uint8_t { Unknown, Ignored, Output, File };
  struct Slot {
    std::atomic<Role> Use;
    bool Appends;
    /// A file stays in the history while it has descriptors or writers.
    TrackedFile *File;
  };

  Slot *slotOf(int Number) {
    return Number >= 0 && Number < SlotCount ? &Slots[Number] : nullptr;
  }
  Role roleOf(int Number);
  void attach(int Number, uint64_t Id, bool Appends);
  bool isStandardStream(uint64_t Inode, dev_t Device, int Which) const {
    const std::optional<struct stat> &Stream = Streams[Which];
    return Stream && Stream->st_ino == Inode && Stream->st_dev == Device;
  }
  long callUnrecorded(const SystemCall &Call, const std::string &Unexamined);
  long writeFile(int To, int64_t Offset, uint64_t Size, const SystemCall &Call);
  /// The caller has the lock.
  void noteChange() {
    ++OwnChanges;
    AllChanges.store(AllChanges.load(std::memory_order_relaxed) + 1,
                     std::memory_order_relaxed);
  }

  static constexpr int SlotCount = 1 << 20;
  static inline thread_local uint64_t OwnChanges = 0;

  std::mutex Lock;
  FileTracker *Tracker = nullptr;
  Transcript *Printed = nullptr;
  std::unique_ptr<PathCalls> Paths;
  /// By descriptor.
  Slot *Slots;
  int HighestFile = -1;
  /// Standard output and standard error as the process got them, by their
  /// descriptors.
  std::array<std::optional<struct stat>, 3> Streams;
  const pid_t Owner = getpid();
  std::atomic<uint64_t> AllChanges{0};
};

} // namespace cuint

#endif // CUINT_FILES_FILEWATCH_H
