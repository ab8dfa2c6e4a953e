#include "Running.h"

#include "Events.h"
#include "Process.h"
#include "Text.h"
#include "store/RankStores.h"

#include <algorithm>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace cuint::tool {
namespace {

std::string lockIn(const std::string &Directory) {
  return Directory + "/" + LockName;
}

JobProcess processIn(std::string Directory, std::optional<uint64_t> Rank) {
  struct stat Lock{};
  if (lstat(lockIn(Directory).c_str(), &Lock) != 0) {
    if (errno != ENOENT && errno != ENOTDIR)
      throw systemProblem("examine " + inQuotes(lockIn(Directory)));
    return {std::move(Directory), Rank, std::nullopt};
  }
  if (Lock.st_uid != geteuid() && geteuid() != 0)
    throw Problem("the job in " + inQuotes(Directory) +
                  " is another user's: only its owner can see or steer it");
  return {std::move(Directory), Rank, Lock.st_uid};
}

/// A request that is withdrawn at the end of its scope.
class Question {
public:
  Question(JobProcess Addressee, const std::string &Verb)
      : Whom(std::move(Addressee)), Place(Whom.Directory) {
    Text.add("ask", Verb).add("run", Whom.Run);
  }
  Question(const Question &) = delete;
  Question &operator=(const Question &) = delete;
  ~Question() { Place.discard(); }

  /// True once there is an answer, or can be none.
  bool follow(std::optional<Letter> &Answer) {
    if (Answer || !Whom.Owner)
      return true;
    // In this order, since a job answers just before it ends.
    const bool WasAlive = isAlive(Whom);
    const bool WasSent = Place.isIn(LetterState::Request);
    Answer = Place.read(LetterState::Answer, *Whom.Owner);
    if (Answer || !WasAlive)
      return true;
    if (WasSent || Place.isIn(LetterState::Answer))
      return false;
    // A job that starts clears all requests away.
    if (IsSent && !Whom.Run.empty())
      return true;
    IsSent = Place.send(Text, *Whom.Owner);
    return false;
  }

private:
  JobProcess Whom;
  Envelope Place;
  Letter Text;
  bool IsSent = false;
};

} // namespace

std::optional<int> holderOf(const JobProcess &Which) {
  const int Descriptor = open(lockIn(Which.Directory).c_str(),
                              O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
  if (Descriptor < 0)
    return std::nullopt;
  flock Whole{};
  Whole.l_type = F_WRLCK;
  const bool IsFree =
      fcntl(Descriptor, F_GETLK, &Whole) == 0 && Whole.l_type == F_UNLCK;
  close(Descriptor);
  return IsFree ? std::nullopt : std::optional(Whole.l_pid);
}

bool isAlive(const JobProcess &Which) { return holderOf(Which).has_value(); }

std::vector<JobProcess> findProcesses(const std::string &Directory) {
  std::vector<JobProcess> Ranks;
  for (const uint64_t Rank : ranksIn(Directory))
    Ranks.push_back(processIn(rankDirectory(Directory, Rank), Rank));
  if (std::any_of(Ranks.begin(), Ranks.end(), isAlive))
    return Ranks;
  return {processIn(Directory, std::nullopt)};
}

std::vector<std::optional<Letter>> ask(const std::vector<JobProcess> &Whom,
                                       const std::string &Verb,
                                       std::optional<double> Seconds) {
  std::vector<std::unique_ptr<Question>> Open;
  Open.reserve(Whom.size());
  for (const JobProcess &Each : Whom)
    Open.push_back(std::make_unique<Question>(Each, Verb));
  std::vector<std::optional<Letter>> Answers(Whom.size());
  for (const double Began = now();;) {
    bool AreSettled = true;
    for (size_t Index = 0; Index < Open.size(); ++Index)
      AreSettled &= Open[Index]->follow(Answers[Index]);
    const double Waited = now() - Began;
    if (AreSettled || (Seconds && Waited > *Seconds))
      return Answers;
    sleepUnlessCancelled(std::clamp(Waited / 10, 0.001, 0.2));
  }
}

} // namespace cuint::tool
