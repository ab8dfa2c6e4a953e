#include "checkpoint/CommandClaim.h"

#include "files/EarlierRuns.h"
#include "store/JobDirectories.h"
#include "store/Store.h"
#include "support/Algorithms.h"

#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <unistd.h>

namespace cuint {
namespace {

constexpr uint64_t GateByte = 0;
/// The bytes of ranks, and of ranks whose numbers are not known.
constexpr uint64_t FirstRankByte = 2;
constexpr uint64_t FirstUnnumberedByte = uint64_t{1} << 32;

std::string contentsOf(const std::string &Path) {
  std::ifstream File(Path, std::ios::binary);
  return {std::istreambuf_iterator<char>(File), {}};
}

/// The program's own directory is left out, since it may change with the
/// machine.
std::string ownCommand() {
  const std::string Words = contentsOf("/proc/self/cmdline");
  return Words.empty() ? std::string(1, '\0')
                       : Words.substr(Words.rfind('/', Words.find('\0')) + 1);
}

bool hasCheckpointIn(const std::string &Directory) {
  return !Store(visitDirectory(Directory)).empty();
}

} // namespace

// Where locks do not work, each process takes itself to be alone.
bool CommandClaim::lock(uint64_t Byte, short Kind, bool Waits) const {
  flock Region = lockOfBytes(Kind, Byte, 1);
  while (fcntl(File->get(), Waits ? F_SETLKW : F_SETLK, &Region) != 0)
    if (errno != EINTR)
      return errno != EACCES && errno != EAGAIN;
  return true;
}

bool CommandClaim::hasOthers(uint64_t FromByte) const {
  flock Region = lockOfBytes(F_WRLCK, FromByte);
  return fcntl(File->get(), F_GETLK, &Region) == 0 && Region.l_type != F_UNLCK;
}

std::string CommandClaim::commands() const {
  std::string Text(std::max<off_t>(0, lseek(File->get(), 0, SEEK_END)), '\0');
  require(pread(File->get(), Text.data(), Text.size(), 0) ==
              static_cast<ssize_t>(Text.size()),
          "read", File->path());
  return Text;
}

void CommandClaim::record(bool Replaces) {
  IsRecorded = true;
  bestEffort([&] {
    require(!Replaces || ftruncate(File->get(), 0) == 0, "write", File->path());
    writeBytes(File->get(), Line, commands().size(), File->path());
    require(fsync(File->get()) == 0, "sync", File->path());
  });
}

bool CommandClaim::tryDirectory(const std::string &Candidate, bool IsChosen) {
  Shown = Candidate;
  Path = std::filesystem::absolute(Candidate);
  // A job that ends removes the file, perhaps between our open and lock.
  for (bool IsInPlace = false; !IsInPlace;) {
    File.reset();
    openDirectory(Path);
    File = std::make_unique<Descriptor>(Path + "/" + CommandsName,
                                        O_RDWR | O_CREAT | O_NOFOLLOW);
    File->keep();
    lock(GateByte, F_WRLCK, true);
    struct stat Open{};
    require(fstat(File->get(), &Open) == 0, "examine", File->path());
    const std::optional<struct stat> Named = statusOf(File->path());
    IsInPlace = Named && Named->st_ino == Open.st_ino;
  }
  const std::string Commands = commands();
  const bool IsOwn = Commands.find(Line) != std::string::npos;
  IsFirst = !hasOthers(GateByte + 1);
  const bool IsFree =
      IsFirst && !hasCheckpointIn(Path) && !statusOf(historyDirectoryIn(Path));
  // The ranks of one job may run different commands.
  const bool Joins = MayJoin && !IsFirst && hasOthers(FirstRankByte);
  // A checkpoint of format 6 does not say whose it is.
  if (IsOwn || IsFree || Joins || IsChosen || Commands.empty()) {
    const bool HasByte = lock(OwnByte, F_WRLCK);
    IsDuplicate = !HasByte || (!MayJoin && !IsFirst);
    if (IsOwn || !IsDuplicate || (Commands.empty() && !IsFree)) {
      IsRecorded = IsOwn;
      if (!IsOwn && (IsFree || (Joins && !Commands.empty())))
        record(IsFree);
      return true;
    }
  }
  File.reset();
  return false;
}

CommandClaim::CommandClaim(const Options &Settings, const RankHint &Launcher)
    : Root(Settings.Directory), Shown(Root), Line(commandLineOf(ownCommand())),
      OwnByte(!Launcher.IsRank  ? GateByte + 1
              : Launcher.Number ? FirstRankByte + *Launcher.Number
                                : FirstUnnumberedByte + randomNumber()),
      MayJoin(Launcher.IsRank) {
  if (Root.empty())
    return;
  try {
    openDirectory(Root);
    std::vector<std::string> Saved;
    for (const std::string &Each : jobDirectoriesIn(Root)) {
      if (contentsOf(Each + "/" + CommandsName).find(Line) !=
              std::string::npos &&
          tryDirectory(Each, false))
        return;
      if (hasCheckpointIn(Each))
        Saved.push_back(Each);
    }
    if (Settings.Resume == ResumeMode::Force && Saved.size() == 1 &&
        tryDirectory(Saved.front(), true))
      return;
    for (unsigned Number = 0; !tryDirectory(jobDirectory(Root, Number), false);)
      ++Number;
    eraseIf(Saved, [&](const std::string &Each) { return Each == Shown; });
    if (const std::string Other = Saved.empty() ? Root : Saved.front();
        IsFirst && Other != Shown && !hasCheckpointIn(Path))
      info(inQuotes(Root) + " also holds another command, " +
           inQuotes(commandIn(Other)) +
           ", which is left as it is. This one starts from its beginning, in " +
           inQuotes(Shown));
  } catch (const std::runtime_error &Error) {
    debug(Error.what());
    File.reset();
    IsFirst = true;
    IsDuplicate = false;
  }
}

bool CommandClaim::reclaim(const std::string &NewRoot,
                           const std::string &NewShown,
                           const std::string &NewPath) {
  const bool IsTaken = tryDirectory(NewPath, true) && !IsDuplicate;
  Root = NewRoot;
  Shown = NewShown;
  return IsTaken;
}

void CommandClaim::admitOthers() {
  if (File)
    lock(GateByte, F_UNLCK);
}

void CommandClaim::confirm() {
  if (!File || IsRecorded)
    return;
  lock(GateByte, F_WRLCK, true);
  if (bool IsThere = false; bestEffort([&] {
                              IsThere =
                                  commands().find(Line) != std::string::npos;
                            }) &&
                            !IsThere)
    record(!MayJoin);
  admitOthers();
}

void CommandClaim::leave(
    const std::function<void(const std::string &, bool)> &Tidy) {
  if (!File || IsDuplicate)
    return;
  lock(GateByte, F_WRLCK, true);
  lock(OwnByte, F_UNLCK);
  if (!hasOthers(GateByte + 1))
    bestEffort([&] {
      const bool HasCheckpoint = hasCheckpointIn(Path);
      Tidy(Path, HasCheckpoint);
      if ((HasCheckpoint || statusOf(historyDirectoryIn(Path))) &&
          !commands().empty())
        return;
      unlink(File->path().c_str());
      if (Shown != Root)
        rmdir(Path.c_str());
    });
  admitOthers();
}

} // namespace cuint
