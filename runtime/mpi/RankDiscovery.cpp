#include "mpi/RankDiscovery.h"

#include "store/FileSystem.h"

#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <thread>
#include <unistd.h>

namespace cuint {
namespace {

constexpr uint64_t VerdictByte = 0;

uint64_t byteOf(uint64_t Rank) { return Rank + 1; }
/// Added to a byte: a process that is in MPI_Init expects to take it.
constexpr uint64_t Expected = uint64_t{1} << 32;

/// How far apart ranks may come out of MPI_Init.
constexpr std::chrono::seconds Patience(1);

void waitAMoment() {
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

} // namespace

RankDiscovery::RankDiscovery(const std::string &Directory,
                             std::optional<uint64_t> LikelyRank)
    : Path(std::filesystem::path(Directory) / "cuint.ranks"),
      Descriptor(moveAboveStandardStreams(::open(
          Path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600))) {
  if (Descriptor < 0)
    OpenError = errno;
  else if (LikelyRank)
    setLock(byteOf(*LikelyRank) + Expected, F_RDLCK);
}

RankDiscovery::~RankDiscovery() {
  if (Descriptor < 0)
    return;
  // The last to leave removes the file.
  setLock(0, F_UNLCK, 0);
  if (!isLocked(0, 0))
    unlink(Path.c_str());
  close(Descriptor);
}

bool RankDiscovery::setLock(uint64_t Byte, short Kind, uint64_t Length) const {
  flock Region = lockOfBytes(Kind, Byte, Length);
  return fcntl(Descriptor, F_SETLK, &Region) == 0;
}

bool RankDiscovery::isLocked(uint64_t Byte, uint64_t Length) const {
  flock Region = lockOfBytes(F_WRLCK, Byte, Length);
  return fcntl(Descriptor, F_GETLK, &Region) == 0 && Region.l_type != F_UNLCK;
}

// Ranks with directories of their own should not wait long.
bool RankDiscovery::awaitLock(uint64_t Byte) {
  for (Clock::time_point Began = Clock::now();; waitAMoment()) {
    if (isLocked(Byte))
      return HasCompany = true;
    if (isLocked(Byte + Expected))
      Began = Clock::now();
    HasCompany = HasCompany || isLocked(0, 0);
    if (Clock::now() - Began > (HasCompany ? 5 : 1) * Patience)
      return false;
  }
}

bool RankDiscovery::countRanks(uint64_t Size) {
  for (uint64_t Rank = 1; Rank < Size; ++Rank)
    if (!awaitLock(byteOf(Rank)))
      return false;
  return setLock(VerdictByte, F_WRLCK);
}

bool RankDiscovery::awaitVerdict(uint64_t Rank) {
  if (!awaitLock(byteOf(0))) {
    // A rank 0 that comes after the next look will not find this one.
    setLock(byteOf(Rank), F_UNLCK);
    if (!isLocked(byteOf(0)))
      return false;
    setLock(byteOf(Rank), F_WRLCK);
  }
  for (; !isLocked(VerdictByte); waitAMoment())
    if (!isLocked(byteOf(0)))
      return false;
  return true;
}

bool RankDiscovery::seesOtherSign(const std::string &Sign) const {
  namespace fs = std::filesystem;
  std::error_code Error;
  const auto Own = fs::last_write_time(Sign, Error);
  for (const auto &Entry :
       fs::directory_iterator(fs::path(Path).parent_path(), Error))
    // An old one is of a job that was killed as it started.
    if (Entry.path() != Sign &&
        Entry.path().string().rfind(Path + ".", 0) == 0 &&
        Entry.last_write_time(Error) + std::chrono::seconds(30) > Own)
      return true;
  return false;
}

RankDiscovery::Outcome RankDiscovery::take(uint64_t Rank, uint64_t Size) {
  const std::string Sign = Path + "." + std::to_string(Rank);
  unlink(Sign.c_str());
  close(::open(Sign.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  Outcome Found = takeByLocks(Rank, Size);
  if (Found == Outcome::Alone && seesOtherSign(Sign)) {
    Found = Outcome::Some;
    // The others must find this one's sign too.
    std::this_thread::sleep_for(Patience);
  }
  unlink(Sign.c_str());
  return Found;
}

RankDiscovery::Outcome RankDiscovery::takeByLocks(uint64_t Rank,
                                                  uint64_t Size) {
  if (!setLock(byteOf(Rank), F_WRLCK)) {
    if (errno == EACCES || errno == EAGAIN)
      return Outcome::AnotherJob;
    warn("cannot lock " + inQuotes(Path) + ": " +
         std::strerror(Descriptor < 0 ? OpenError : errno));
    std::this_thread::sleep_for(Patience);
    return Outcome::Alone;
  }
  setLock(Expected, F_UNLCK, 0);
  if (Rank == 0 ? countRanks(Size) : awaitVerdict(Rank))
    return Outcome::All;
  return HasCompany ? Outcome::Some : Outcome::Alone;
}

} // namespace cuint
