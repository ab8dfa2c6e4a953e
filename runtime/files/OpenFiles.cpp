#include "files/OpenFiles.h"

#include "files/Disk.h"
#include "files/FileLocks.h"
#include "host/LastingDescriptors.h"
#include "host/Mappings.h"
#include "support/Algorithms.h"

#include <fcntl.h>
#include <fstream>
#include <sstream>
#include <sys/mman.h>
#include <sys/syscall.h>

namespace cuint {
namespace {

/// Drops the files that are mapped no more from the tracker's list, and returns
/// the others.
std::vector<TrackedFile *> mappedFiles(FileTracker &Files) {
  std::set<uint64_t> Inodes;
  const bool IsKnown =
      Files.Mapped.empty() ||
      forEachMapping([&](uint64_t, uint64_t, std::string_view Rest) {
        std::string Access;
        std::string Skipped;
        uint64_t Inode = 0;
        std::istringstream(std::string(Rest)) >> Access >> Skipped >> Skipped >>
            Inode;
        if (Access.back() == 's')
          Inodes.insert(Inode);
      });
  std::vector<TrackedFile *> Still;
  eraseIf(Files.Mapped, [&](uint64_t Id) {
    TrackedFile *const File = Files.history().file(Id);
    if (File && (!IsKnown || Inodes.count(File->Stamp.Inode) != 0)) {
      Still.push_back(File);
      return false;
    }
    if (File) {
      File->IsMapped = false;
      Files.check(*File, File->Descriptors.empty());
    }
    return true;
  });
  return Still;
}

/// Finds how far the job is with the file, before an epoch begins. A log may be
/// gone or emptied by then, as after a child process has compressed it, and the
/// new epoch does not need what it held.
void updateStage(FileTracker &Files, TrackedFile &File) {
  const bool IsOpen = !File.Descriptors.empty();
  if (!IsOpen && File.Stamp.Stage == Writing::Finished)
    return;
  Files.check(File, false);
  const Writing Now =
      File.Stamp.Stage == Writing::Recurring && Files.statusOf(File)
          ? Writing::Recurring
      : IsOpen ? Writing::Open
               : Writing::Finished;
  if (std::exchange(File.Stamp.Stage, Now) != Now)
    Files.history().storeStamp(File);
}

bool writesAtOffset(int Flags) {
  return (Flags & O_ACCMODE) != O_RDONLY && (Flags & O_APPEND) == 0;
}

/// Gives a descriptor and its duplicates the file that now has their path, and
/// returns them all. They go on sharing one offset.
std::vector<int> openAgain(int Number, const std::map<int, std::string> &Open) {
  const std::string &Path = Open.at(Number);
  std::vector<int> Duplicates;
  for (const auto &[Other, OtherPath] : Open)
    if (Other == Number || (OtherPath == Path && areDuplicates(Number, Other)))
      Duplicates.push_back(Other);
  const int Flags = fcntl(Number, F_GETFL);
  const Descriptor Again(Path, Flags);
  require(fcntl(Again.get(), F_SETFL, Flags) == 0, "open", Path);
  // This passes the hooks by, since they are still the program's descriptors.
  for (const int Each : Duplicates)
    require(syscall(SYS_dup3, Again.get(), Each,
                    fcntl(Each, F_GETFD) == 0 ? 0 : O_CLOEXEC) >= 0,
            "open", Path);
  return Duplicates;
}

} // namespace

std::set<uint64_t> offsetsIn(const TrackedFile &File) {
  std::set<uint64_t> Offsets;
  for (const int Number : File.Descriptors)
    if (!File.Names.empty() && writesAtOffset(fcntl(Number, F_GETFL)))
      Offsets.insert(lseek(Number, 0, SEEK_CUR));
  return Offsets;
}

std::vector<FileOffset> offsetsOfOpenFiles(FileWatch &Watch) {
  std::vector<FileOffset> Offsets;
  for (const TrackedFile *const File : Watch.openFiles())
    for (const uint64_t Offset : offsetsIn(*File))
      if (Offset != File->Stamp.Size)
        Offsets.push_back({File->Names.front()->Path, Offset});
  return Offsets;
}

void markFiles(FileWatch &Watch, MarkedOutput &Mark) {
  Watch.withTracker([&](FileTracker &Files) {
    FileHistory &History = Files.history();
    // A rerun makes the set-up's files again, though they may be gone by now.
    if (History.paths().empty() && Mark.MadeInSetUp.empty())
      return;
    for (auto &[Id, File] : History.files())
      updateStage(Files, File);
    History.beginEpoch();
    Mark.History = History.epochs().History;
    Mark.Epoch = History.current();
    // Nothing tells when a mapping is written.
    for (TrackedFile *const File : mappedFiles(Files))
      Files.beforeChange(*File, {0, UINT64_MAX});
    Mark.Offsets = offsetsOfOpenFiles(Watch);
  });
}

void checkOpenFiles(FileWatch &Watch, FileTracker &Files, bool IsEnd) {
  mappedFiles(Files);
  for (TrackedFile *const File : Watch.openFiles())
    Files.check(*File, IsEnd);
}

void adoptOpenFiles(FileWatch &Watch, const ProcessState &Restored) {
  for (const SavedDescriptor &Each : Restored.Descriptors)
    if (Each.Kind == DescriptorKind::Named ||
        Each.Kind == DescriptorKind::Duplicate)
      Watch.adopt(static_cast<int>(Each.Number));
  for (const SavedMapping &Each : Restored.Mappings)
    if (Each.Kind == Backing::SharedFile && (Each.Access & PROT_WRITE) != 0) {
      const Descriptor Again(Each.Path, O_RDWR);
      Watch.adopt(Again.get());
      Watch.alter(Again.get(), SystemCall(SYS_getpid),
                  mapping({Each.Offset, Each.Size}));
      Watch.release(Again.get());
    }
}

FileWatch::Preparation mapping(const Range &Bytes) {
  return [Bytes](FileTracker &Files, TrackedFile &File) {
    Files.beforeChange(File, Bytes);
    File.Stamp.IsRewritten = 1;
    if (!std::exchange(File.IsMapped, true))
      Files.Mapped.push_back(File.Record.Id);
  };
}

std::map<int, std::string> pathsOfDescriptors() {
  std::map<int, std::string> Open;
  bestEffort([&] {
    for (const std::string &Name : visitDirectory("/proc/self/fd")->list())
      Open[std::stoi(Name)] = targetOf("/proc/self/fd/" + Name);
  });
  return Open;
}

OpenDescriptors describeDescriptors() {
  OpenDescriptors Open{pathsOfDescriptors(), {}};
  for (const auto &[Number, Path] : Open.Paths)
    if (!isLasting(Number))
      Open.Locks[Number] =
          locksIn(std::ifstream("/proc/self/fdinfo/" + std::to_string(Number)));
  return Open;
}

std::vector<int> followFiles(const OpenDescriptors &Before,
                             const FileHistory &History,
                             const std::set<std::string> &Changed,
                             const std::vector<FileOffset> &Offsets) {
  const std::map<int, std::string> &Open = Before.Paths;
  std::vector<int> Replaced;
  for (const auto &[Number, Path] : Open) {
    const std::string Name = History.relative(Path);
    const auto Place =
        std::find_if(Offsets.begin(), Offsets.end(),
                     [&](const FileOffset &Each) { return Each.Path == Name; });
    struct stat Old{};
    if ((Changed.count(Name) == 0 && Place == Offsets.end()) ||
        fstat(Number, &Old) != 0 || !S_ISREG(Old.st_mode))
      continue;
    const int Flags = fcntl(Number, F_GETFL);
    const std::optional<struct stat> New = statusOf(Path);
    if (!New)
      continue;
    const off_t Offset = !writesAtOffset(Flags) ? lseek(Number, 0, SEEK_CUR)
                         : Place == Offsets.end()
                             ? New->st_size
                             : static_cast<off_t>(Place->Offset);
    if (New->st_ino != Old.st_ino)
      for (const int Each : openAgain(Number, Open))
        Replaced.push_back(Each);
    lseek(Number, Offset, SEEK_SET);
  }
  for (const auto &[Number, Locks] : Before.Locks)
    for (const SavedLock &Each : Locks)
      takeLock(Number, Each, Open.at(Number));
  return Replaced;
}

} // namespace cuint
