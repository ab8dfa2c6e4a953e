#include "Running.h"

#include "Events.h"
#include "Process.h"
#include "Text.h"
#include "store/FileSystem.h"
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

/// How long a job may take to tell its status, in seconds.
constexpr double AnswerTime = 5;

JobProcess processIn(std::string Directory, std::optional<uint64_t> Rank) {
  JobProcess Found{std::move(Directory), Rank, std::nullopt, std::nullopt};
  const std::string Path = lockIn(Found.Directory);
  refreshNames(Found.Directory);
  struct stat Lock{};
  if (lstat(Path.c_str(), &Lock) != 0) {
    if (errno != ENOENT && errno != ENOTDIR)
      throw systemProblem("examine " + inQuotes(Path));
    return Found;
  }
  if (Lock.st_uid != geteuid() && geteuid() != 0)
    throw Problem("the job in " + inQuotes(Found.Directory) +
                  " is another user's: only its owner can see or steer it");
  Found.Owner = Lock.st_uid;
  Found.Holder = holderOf(Found);
  return Found;
}

std::vector<JobProcess> findProcesses(const std::string &Directory) {
  std::vector<JobProcess> Ranks;
  for (const uint64_t Rank : ranksIn(Directory))
    Ranks.push_back(processIn(rankDirectory(Directory, Rank), Rank));
  if (std::any_of(Ranks.begin(), Ranks.end(), wasAlive))
    return Ranks;
  return {processIn(Directory, std::nullopt)};
}

bool isSame(const JobProcess &One, const JobProcess &Other) {
  return One.Rank == Other.Rank && One.Holder == Other.Holder &&
         One.Owner == Other.Owner;
}

/// A request that is withdrawn at the end of its scope.
class Question {
public:
  Question(JobProcess Addressee, const std::string &Verb)
      : Whom(std::move(Addressee)), Place(Whom.Directory) {
    Text.add("ask", Verb)
        .add("run", Whom.Status.value_or(ControlMessage()).text("run"));
  }
  Question(const Question &) = delete;
  Question &operator=(const Question &) = delete;
  ~Question() { Place.discard(); }

  /// Sends or checks the request. True once there is an answer, or can be none.
  bool follow(std::optional<ControlMessage> &Answer) {
    if (Answer || !Whom.Owner)
      return true;
    // In this order, since a job answers just before it ends.
    const bool WasAlive = holderOf(Whom).has_value();
    refreshNames(Whom.Directory);
    const bool WasSent = Place.isIn(RequestState::Request);
    Answer = Place.read(RequestState::Answer, *Whom.Owner);
    if (Answer || !WasAlive)
      return true;
    if (WasSent || Place.isIn(RequestState::Answer))
      return false;
    // A job that starts clears all requests away.
    if (IsSent && Whom.Status)
      return true;
    IsSent = Place.send(Text, *Whom.Owner);
    return false;
  }

private:
  JobProcess Whom;
  RequestFile Place;
  ControlMessage Text;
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

bool isRunning(const std::string &Directory) {
  const std::vector<JobProcess> All = findProcesses(Directory);
  return std::any_of(All.begin(), All.end(), wasAlive);
}

std::vector<JobProcess> scanProcesses(const std::string &Directory) {
  // Silence means little while processes come or go.
  constexpr int MostLooks = 5;
  std::vector<JobProcess> All = findProcesses(Directory);
  for (int Look = 1;; ++Look) {
    const auto Answers = ask(All, "status", AnswerTime);
    for (size_t Index = 0; Index < All.size(); ++Index) {
      JobProcess &Each = All[Index];
      Each.Status = Answers[Index];
      if (Each.Status && !Each.Holder)
        Each.Holder = holderOf(Each);
    }
    if (std::count(Answers.begin(), Answers.end(), std::nullopt) == 0 ||
        Look == MostLooks)
      return All;
    std::vector<JobProcess> Now = findProcesses(Directory);
    if (std::equal(All.begin(), All.end(), Now.begin(), Now.end(), isSame))
      return All;
    All = std::move(Now);
  }
}

std::vector<std::optional<ControlMessage>>
ask(const std::vector<JobProcess> &Whom, const std::string &Verb,
    std::optional<double> Seconds) {
  std::vector<std::unique_ptr<Question>> Open;
  Open.reserve(Whom.size());
  for (const JobProcess &Each : Whom)
    Open.push_back(std::make_unique<Question>(Each, Verb));
  std::vector<std::optional<ControlMessage>> Answers(Whom.size());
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
