#include "files/LogicalClock.h"

#include "files/Disk.h"

#include <cstdlib>
#include <fcntl.h>
#include <unistd.h>

namespace cuint {
namespace {

constexpr std::string_view CounterPrefix = "clock-";

std::string counterFrom(uint64_t Origin) {
  return std::string(CounterPrefix) + std::to_string(Origin);
}

// The count begins at the wall clock of the first rank to tick. So it seldom
// goes back if someone removes the directory while the job runs.
uint64_t agreeOnOrigin(const std::string &Directory) {
  const std::string Link = Directory + "/clock";
  std::string Target = targetOf(Link);
  if (Target.empty() &&
      (symlink(counterFrom(wallClock()).c_str(), Link.c_str()) == 0 ||
       errno == EEXIST))
    Target = targetOf(Link);
  return std::strtoull(Target.erase(0, CounterPrefix.size()).c_str(), nullptr,
                       10);
}

} // namespace

// NFS fetches a file's size when it is opened, and publishes a write when it
// is closed. So each tick opens the file anew.
uint64_t LogicalClock::advance() {
  Place.create();
  const uint64_t Agreed = agreeOnOrigin(Place.directory());
  HasGoneBack |= std::exchange(Origin, Agreed) != Agreed && 2 * Agreed < Last;
  Descriptor File(Place.directory() + "/" + counterFrom(Origin),
                  O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW);
  require(write(File.get(), ".", 1) == 1, "write", File.path());
  const off_t Count = lseek(File.get(), 0, SEEK_CUR);
  require(close(File.release()) == 0 && Count > 0, "write", File.path());
  return 2 * (Origin + Count);
}

uint64_t LogicalClock::tick() {
  uint64_t Time = 0;
  try {
    Time = advance();
  } catch (const Failure &Error) {
    if (!std::exchange(HasWarned, true))
      warn(std::string("the order of a change to a file was not recorded, so "
                       "a resume is refused if several ranks change that "
                       "file: ") +
           Error.what());
  }
  return Last = Time > Last ? Time : Last | 1;
}

bool LogicalClock::mayHaveGoneBack() {
  return isGuess(tick()) || HasGoneBack || Origin == 0;
}

} // namespace cuint
