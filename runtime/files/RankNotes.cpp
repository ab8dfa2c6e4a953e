#include "files/RankNotes.h"

#include "support/Algorithms.h"

#include <fcntl.h>
#include <unistd.h>

namespace cuint {

constexpr const char *SignPrefix = "moved-";

/// Returns 0 if the file system does not tell.
static uint64_t birthOf(const std::string &Path) {
  struct statx Status{};
  if (statx(AT_FDCWD, Path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BTIME,
            &Status) != 0 ||
      (Status.stx_mask & STATX_BTIME) == 0)
    return 0;
  return nanosOf({Status.stx_btime.tv_sec, Status.stx_btime.tv_nsec});
}

std::string RankNotes::signOf(const TrackedFile &File) const {
  return Copies.directory() + "/" + SignPrefix +
         std::to_string(File.Stamp.Inode);
}

// Most looks find something, and so need no tick.
std::optional<struct stat> RankNotes::look(const std::string &Path) {
  if (const auto Status = statusOf(Path); Status || !History.IsRank)
    return Status;
  LastVacancy = History.tick();
  return statusOf(Path);
}

// To the other ranks, such a file is new.
void RankNotes::noteImport(TrackedFile &File, int64_t Size) const {
  if (!History.IsRank)
    return;
  File.Record.Born = FirstEpoch;
  File.Record.Begun = History.tick();
  File.Stamp.Growth = Size;
}

void RankNotes::noteFound(TrackedFile &File, const std::string &Path,
                          bool IsFirstLook) {
  if (File.Record.Born != 0)
    return;
  const bool HasMoved = access(signOf(File).c_str(), F_OK) == 0;
  File.MayBeOriginal |= HasMoved || IsFirstLook;
  if (HasMoved)
    History.noteAlias(File, AnyName);
  File.IsYoung =
      File.MayBeOriginal && birthOf(Path) > Began + History.log().clockLag();
}

bool RankNotes::isWorthKeeping(const TrackedFile &File, uint64_t Bytes) const {
  return !History.IsRank ||
         (File.MayBeOriginal &&
          (!File.IsYoung || YoungBytes + Bytes <= Copies.limit() / 4));
}

void RankNotes::noteShrinking(TrackedFile &File, uint64_t Size) {
  if (!History.IsRank || Size >= File.Record.Shortest.value_or(UINT64_MAX))
    return;
  File.Record.Shortest = Size;
  History.store(File);
}

void RankNotes::noteMove(const TrackedFile &File) {
  if (File.MayBeOriginal)
    bestEffort([&] {
      Copies.create();
      const Descriptor Sign(signOf(File), O_WRONLY | O_CREAT | O_NOFOLLOW);
    });
}

void RankNotes::noteRemovalByCopy(TrackedFile &File) const {
  if (History.IsRank && File.Record.Removed == 0)
    File.Record.Removed = History.tick();
}

bool RankNotes::noteLostName(const TrackedFile &File) {
  if (File.IsLinked)
    noteMove(File);
  return History.IsRank && !File.IsLinked && File.Record.Link.Name.empty();
}

void RankNotes::noteEnd(TrackedFile &File) {
  File.Stamp.Growth -= static_cast<int64_t>(File.Stamp.Size);
  File.Stamp.HasEnded = 1;
  History.storeStamp(File);
  if (File.MayBeOriginal)
    unlink(signOf(File).c_str());
}

void removeSigns(const std::string &Directory) {
  for (const std::string &Name : visitDirectory(Directory)->list())
    if (startsWithAny(Name, {SignPrefix}))
      unlink((Directory + "/" + Name).c_str());
}

} // namespace cuint
