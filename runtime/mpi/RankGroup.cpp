#include "mpi/RankGroup.h"

#include "host/StopRequest.h"
#include "store/RankStores.h"
#include "support/Report.h"

#include <algorithm>
#include <numeric>

namespace cuint {
namespace {

MpiLink::Persists forAtMost(Duration Time) {
  return [Deadline = Clock::now() + Time] { return Clock::now() < Deadline; };
}

} // namespace

// The link only takes maxima, so each rank fills places of its own.
std::vector<std::string> RankGroup::gather(const std::string &Own) {
  if (!Link || Link->size() == 1)
    return {Own};
  std::vector<int64_t> Sizes(Link->size());
  Sizes[rank()] = static_cast<int64_t>(Own.size());
  Link->agree(Sizes, nullptr);
  std::vector<int64_t> Characters(
      std::accumulate(Sizes.begin(), Sizes.end(), int64_t{0}));
  std::transform(Own.begin(), Own.end(),
                 Characters.begin() + std::accumulate(Sizes.begin(),
                                                      Sizes.begin() + rank(),
                                                      int64_t{0}),
                 [](unsigned char Character) { return Character; });
  if (!Characters.empty())
    Link->agree(Characters, nullptr);
  std::vector<std::string> All;
  auto Next = Characters.begin();
  for (const int64_t Size : Sizes) {
    All.emplace_back(Next, Next + Size);
    Next += Size;
  }
  return All;
}

std::pair<std::string, unsigned> RankGroup::firstOf(const std::string &Text) {
  const auto Later =
      exchange<int64_t>(Text.empty() ? 0 : Link->size() - Link->rank());
  if (Later == 0)
    return {};
  const unsigned First = Link->size() - Later;
  return {gather(First == rank() ? Text : "")[First], First};
}

// A rank that has ended may not have sent its last message.
void RankGroup::part() {
  exchange<int64_t>(0, forAtMost(std::chrono::seconds(2)));
}

void RankGroup::requireAll(const std::string &Error) {
  const auto [Text, First] = firstOf(Error);
  if (Text.empty())
    return;
  if (First == Link->rank())
    logError(Text);
  refuse();
}

bool RankGroup::announceRefusal() {
  IsRefusing = Current != Membership::Alone;
  CoordinatorAlarm.wakeAll();
  return IsRefusing;
}

void RankGroup::refuse() {
  Run.Files.stopForRanks();
  if (exchange<int64_t>(0, forAtMost(std::chrono::seconds(10)))) {
    if (Link->rank() == 0)
      Run.Files.undoForRanks();
    exchange<int64_t>(0);
    part();
  }
  endProcess(static_cast<int>(ExitStatus::Refused));
}

const char *RankGroup::whyNotTogether(bool HasThreads) {
  struct Facts {
    int64_t IsLate;
    int64_t LacksThreads;
    /// The directory has a checkpoint of one process.
    int64_t IsOfOne;
  } Own{Run.Directory.claim() != CheckpointDirectory::Claim::NotYet,
        !HasThreads, 0};
  if (Link->rank() == 0 && Run.Settings.Resume != ResumeMode::Never)
    if (const std::optional<Generation> Newest = Run.Directory.store().peek())
      bestEffort(
          [&] { Own.IsOfOne = !wayOf<RankList>(decodeCheckpoint(*Newest)); });
  const Facts All = exchange(Own);
  requireAll(All.IsOfOne == 0 ? ""
                              : Run.Directory.describeRefusal(
                                    {"it is of one process, and this job has " +
                                     std::to_string(Link->size()) + " ranks"}));
  return All.IsLate != 0 ? NotJoined
         : All.LacksThreads != 0
             ? "its ranks share CUINT_DIR, and this MPI, or a profiler, does "
               "not offer MPI_THREAD_MULTIPLE; give each rank a directory"
             : nullptr;
}

void RankGroup::claimDirectories() {
  std::string Obstacle;
  try {
    if (Link->rank() == 0) {
      Lists = std::make_unique<Store>(openDirectory(Run.Directory.root()));
      Obstacle = Lists->directory().tryLock() ? "" : Run.Directory.whyTaken();
    }
  } catch (const Failure &Error) {
    // A store that lacks only its lock tries again at each commit.
    if (!Lists)
      Obstacle = std::string("CUINT_DIR is not usable: ") + Error.what();
    debug(Error.what());
  }
  requireAll(Obstacle);
  Run.Directory.becomeRank(Link->rank(), Link->size());
  requireAll(Run.Directory.tryClaim() &&
                     !(Lists && Run.Files.hasMissedRollback())
                 ? ""
                 : Run.Directory.whyTaken());
  noteRankStarted(Run.Directory.root(), Link->rank());
}

bool RankGroup::loadCommon() {
  Run.Resume.beginLoading();
  const bool Resumes = Run.Settings.Resume != ResumeMode::Never;
  std::vector<uint64_t> Numbers;
  std::string Error;
  try {
    if (Lists)
      Numbers = Lists->numbers();
  } catch (const Failure &Cause) {
    Error = Run.Directory.describeRefusal({Cause.what()});
  }
  requireAll(Error);
  Numbers.resize(exchange<int64_t>(static_cast<int64_t>(Numbers.size())));
  Run.Directory.noteCheckpoint(!Numbers.empty());
  // Rank 0's setting counts.
  const bool AllResume = exchange<int64_t>(Lists && Resumes) != 0;

  std::optional<Generation> Chosen;
  bool HasChosen = !AllResume;
  bool HadRaces = false;
  std::string Damage;
  for (const uint64_t Number : Numbers) {
    // For each rank its number and print; then whether there were races.
    std::vector<int64_t> Words(2 * Link->size() + 1);
    std::string Fault;
    try {
      if (Lists) {
        const Checkpoint Saved = decodeCheckpoint(
            HasChosen ? Lists->load(Number) : Lists->loadWhole(Number));
        const RankList List =
            wayOf<RankList>(Saved) ? *wayOf<RankList>(Saved) : RankList{};
        if (List.Parts.size() != Link->size() && !HasChosen)
          Error = Run.Directory.describeRefusal(
              {"it is of " + std::to_string(List.Parts.size()) +
               " ranks, and this job has " + std::to_string(Link->size())});
        for (size_t Rank = 0;
             Rank < std::min<size_t>(List.Parts.size(), Link->size()); ++Rank) {
          Words[2 * Rank] = static_cast<int64_t>(List.Parts[Rank].Number);
          Words[2 * Rank + 1] = static_cast<int64_t>(List.Parts[Rank].Print);
        }
        Words.back() = List.HasRaces;
      }
    } catch (const UnknownFormat &Cause) {
      Error = HasChosen ? "" : Run.Directory.describeRefusal({Cause.what()});
    } catch (const Failure &Cause) {
      Fault = Cause.what();
    }
    requireAll(Error);
    Link->agree(Words, nullptr);
    const size_t At = size_t{2} * Link->rank();
    const RankPart Own{static_cast<uint64_t>(Words[At]),
                       static_cast<uint64_t>(Words[At + 1])};
    ListedBefore.insert(Own.Number);
    if (HasChosen)
      continue;
    Chosen.reset();
    try {
      if (Own.Number != 0)
        requirePart(Chosen.emplace(Run.Directory.store().loadWhole(Own.Number)),
                    Own);
    } catch (const Failure &Cause) {
      Fault = Cause.what();
    }
    const auto [Text, First] = firstOf(Fault);
    HasChosen = Text.empty();
    if (!HasChosen)
      Damage += (Damage.empty() ? "generation " : "; generation ") +
                std::to_string(Number) + " is damaged on rank " +
                std::to_string(First) + ": " + Text;
    else if (Lists && !Damage.empty())
      warn(Damage + "; using generation " + std::to_string(Number));
    Listed = Own.Number;
    HadRaces = Words.back() != 0;
  }
  pin(0);
  try {
    if (!HasChosen && !Damage.empty())
      throw Failure(Damage);
    if (!HasChosen && Run.Settings.Resume == ResumeMode::Must)
      throw Failure("it has just been removed");
    Run.Resume.takeUp(std::move(Chosen));
  } catch (const Failure &Cause) {
    Error = Run.Directory.describeRefusal({Cause.what()});
  }
  requireAll(Error);
  return HadRaces;
}

const char *RankGroup::join(RankDiscovery &Present, bool HasThreads,
                            const std::function<void()> &Claimed) {
  const Clock::time_point Began = Clock::now();
  Link = std::make_unique<MpiLink>();
  if (Link->size() == 1)
    return nullptr;
  setLogRank(static_cast<int>(Link->rank()));
  const RankDiscovery::Outcome Found = Present.take(Link->rank(), Link->size());
  if (Found == RankDiscovery::Outcome::AnotherJob)
    fatal(ExitStatus::Refused, Run.Directory.whyTaken());
  if (Found == RankDiscovery::Outcome::Some)
    return "only some of its ranks are seen in CUINT_DIR. All must be built "
           "with cuda-interruptify, and share a file system whose locks all "
           "nodes see; "
           "'mpirun -x CUINT_DIR' passes the setting on";
  if (Found == RankDiscovery::Outcome::Alone) {
    info("no other rank is seen in " + inQuotes(Run.Directory.name()) +
         ", so this one saves and stops by itself");
    return nullptr;
  }
  Link->connect();
  if (const char *Reason = whyNotTogether(HasThreads)) {
    Link->disconnect();
    return Reason;
  }
  claimDirectories();
  Claimed();
  const bool HadRaces = loadCommon();
  Messages.follow(Run.Inputs, !HadRaces, Clock::now() - Began);
  Link->beforeFinalize([this] { leave(); });
  Current = Membership::Together;
  CoordinatorAlarm.wakeAll();
  return nullptr;
}

void RankGroup::leave() {
  const OutsideProgram Scope;
  if (Current == Membership::Alone)
    return;
  // A library's destructor may call MPI_Finalize.
  Link->endSilence();
  Current = Membership::Leaving;
  CoordinatorAlarm.wakeAll();
  while (Current != Membership::Alone)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void RankGroup::silence() {
  if (Current != Membership::Alone)
    Link->silence();
}

void RankGroup::disconnect(bool AnyHasWorked) {
  Link->disconnect();
  HasNotWorked = !AnyHasWorked;
  Run.Timing.takeRequest();
  Run.Timing.postpone();
  Run.State.suspend(MpiHasEnded);
  IsTogether = false;
  Current = Membership::Alone;
}

void RankGroup::requireNothingInFlight() {
  for (const Traffic::Balance &Own : {AtFirstMark, Counts.balance()}) {
    int64_t Unreceived = 0;
    for (const std::string &Each : gather(std::to_string(Own.Unreceived)))
      Unreceived += std::stoll(Each);
    if (poll(Own.Open) != 0 || Unreceived != 0)
      throw Failure("a message is in flight across them, or a file or window "
                    "of MPI is open. End those within one trip");
  }
}

void RankGroup::pin(uint64_t Offered) {
  std::set<uint64_t> Others = ListedBefore;
  Others.insert(Offered);
  Run.Directory.store().pin(Listed, std::move(Others));
}

// Returns the error of rank 0, which alone writes. Sets Bytes to what all have
// written for this list.
std::string RankGroup::writeList(const LatestGeneration &Own, bool HasRaces,
                                 uint64_t &Bytes) {
  std::vector<int64_t> Words(size_t{3} * Link->size());
  const size_t At = size_t{3} * Link->rank();
  Words[At] = static_cast<int64_t>(Own.Part.Number);
  Words[At + 1] = static_cast<int64_t>(Own.Part.Print);
  Words[At + 2] =
      static_cast<int64_t>(Own.Part.Number != Listed ? Own.BytesWritten : 0);
  Link->agree(Words, nullptr);
  Checkpoint Saved;
  Saved.Program = program_invocation_short_name;
  RankList &List = Saved.CatchUp.emplace<RankList>(RankList{{}, HasRaces});
  for (size_t Index = 0; Index < Words.size(); Index += 3) {
    List.Parts.push_back({static_cast<uint64_t>(Words[Index]),
                          static_cast<uint64_t>(Words[Index + 1])});
    Bytes += Words[Index + 2];
  }
  try {
    if (Lists) {
      Lists->commit(*Lists->begin(), encode(Saved), {});
      Lists->collect();
    }
    return "";
  } catch (const Failure &Error) {
    return Error.what();
  }
}

SaveResult RankGroup::commit(const std::string &Error, Clock::time_point Began,
                             bool HasRaces) {
  if (!IsTogether)
    return {Began, Error.empty(), Error};
  const LatestGeneration Own = Run.Writer.latest();
  pin(Own.Part.Number);
  uint64_t Bytes = 0;
  const auto Mark = static_cast<int64_t>(Own.BaseMark);
  const bool IsBehind = exchange(Mark) != Mark;
  auto [Fault, First] = firstOf(
      Error.empty() && IsBehind ? "the mark has not been saved" : Error);
  if (Fault.empty())
    std::tie(Fault, First) = firstOf(writeList(Own, HasRaces, Bytes));
  SaveResult Outcome{Began, false,
                     "on rank " + std::to_string(First) + ", " + Fault};
  if (Fault.empty()) {
    ListedBefore = {std::exchange(Listed, Own.Part.Number)};
    pin(0);
    Run.Directory.noteCheckpoint(true);
    if (Own.KeepsWork)
      report("saved " + Own.WayAndWork + " " + std::to_string(Bytes));
    Outcome = {Began, true,
               "saved all " + std::to_string(Link->size()) +
                   " ranks: " + describeBytes(Bytes) + " in " +
                   describeTime(Clock::now() - Began)};
  }
  if (Link->rank() == 0 && Outcome.IsDurable)
    info(Outcome.Text);
  else if (Link->rank() == 0 && !pendingStop())
    warn("no checkpoint was saved: " + Outcome.Text);
  Result.set(Outcome);
  return Outcome;
}

} // namespace cuint
