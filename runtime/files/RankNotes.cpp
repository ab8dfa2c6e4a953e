#include "files/RankNotes.h"

#include "files/Disk.h"
#include "support/Algorithms.h"

#include <fcntl.h>
#include <unistd.h>

namespace cuint {

constexpr const char *SignPrefix = "moved-";

std::string RankNotes::signOf(const TrackedFile &File) const {
  return Copies.directory() + "/" + SignPrefix +
         std::to_string(File.Stamp.Inode);
}

void RankNotes::noteFound(TrackedFile &File, bool IsFirstLook) {
  if (File.Record.Born != 0)
    return;
  const bool HasMoved = access(signOf(File).c_str(), F_OK) == 0;
  File.MayBeOriginal |= HasMoved || IsFirstLook;
  if (HasMoved)
    History.noteAlias(File, AnyName);
}

void RankNotes::noteMove(const TrackedFile &File) {
  if (File.MayBeOriginal)
    bestEffort([&] {
      Copies.create();
      const Descriptor Sign(signOf(File), O_WRONLY | O_CREAT | O_NOFOLLOW);
    });
}

void RankNotes::noteEnd(TrackedFile &File) {
  File.Stamp.Growth -= static_cast<int64_t>(File.Stamp.Size);
  File.WasPrivate = File.Record.Born != 0 && File.Stamp.IsShared == 0;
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
