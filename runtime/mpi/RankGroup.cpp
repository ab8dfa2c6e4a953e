#include "mpi/RankGroup.h"

#include "store/RankStores.h"
#include "support/Report.h"

#include <algorithm>

namespace cuint {
namespace {

MpiLink::Persists forAtMost(Duration Time) {
  return [Deadline = Clock::now() + Time] { return Clock::now() < Deadline; };
}

int64_t asVote(bool Value) { return Value ? 1 : 0; }

} // namespace

std::pair<std::string, unsigned> Ranks::firstOf(const std::string &Text) {
  const auto Later =
      poll<int64_t>(Text.empty() ? 0 : Link.size() - Link.rank());
  if (Later == 0)
    return {};
  const unsigned First = Link.size() - Later;
  const std::string Own = First == Link.rank() ? Text : "";
  std::vector<int64_t> Letters(poll<int64_t>(static_cast<int64_t>(Own.size())));
  std::transform(Own.begin(), Own.end(), Letters.begin(),
                 [](unsigned char Letter) { return Letter; });
  Link.agree(Letters, nullptr);
  return {{Letters.begin(), Letters.end()}, First};
}

// A rank that has ended may not have sent its last message.
void Ranks::part() { poll<int64_t>(0, forAtMost(std::chrono::seconds(2))); }

void Ranks::requireAll(const std::string &Error) {
  const auto [Text, First] = firstOf(Error);
  if (Text.empty())
    return;
  if (First == Link.rank())
    logError(Text);
  part();
  endProcess(static_cast<int>(ExitStatus::Refused));
}

Ranks::Company Ranks::chooseCompany(bool HasThreads) {
  struct Facts {
    int64_t IsLate;
    int64_t LacksThreads;
    /// The directory has a checkpoint of one process.
    int64_t IsOfOne;
  } Own{asVote(Keep.isOpen()), asVote(!HasThreads), 0};
  try {
    if (Link.rank() == 0 && Keep.options().Resume != ResumeMode::Never)
      if (const std::optional<Generation> Newest = Keep.store().peek()) {
        const Checkpoint Saved = decodeCheckpoint(*Newest);
        Own.IsOfOne = asVote(Saved.Resumes != Way::Ranks);
      }
  } catch (const Failure &Error) {
    debug(Error.what());
  }
  const Facts All = poll(Own);
  requireAll(All.IsOfOne == 0 ? ""
                              : Keep.describeRefusal(
                                    {"it is of one process, and this job "
                                     "has " +
                                     std::to_string(Link.size()) + " ranks"}));
  return All.IsLate != 0         ? Company::TooLate
         : All.LacksThreads != 0 ? Company::NoThreads
                                 : Company::Together;
}

void Ranks::holdDirectories() {
  std::string Obstacle;
  try {
    if (Link.rank() == 0) {
      Lists = std::make_unique<Store>(openDirectory(Keep.root()));
      Obstacle = Lists->tryHold() ? "" : Keep.whyTaken();
    }
  } catch (const Failure &Error) {
    // A store that lacks only its lock tries again at each commit.
    if (!Lists)
      Obstacle = std::string("CUINT_DIR is not usable: ") + Error.what();
    debug(Error.what());
  }
  requireAll(Obstacle);
  Keep.becomeRank(Link.rank(), Link.size());
  requireAll(Keep.tryHold() ? "" : Keep.whyTaken());
  noteRankStarted(Keep.root(), Link.rank());
  Keep.beginLoading(rankDirectory(Keep.root(), Link.rank()));
}

void Ranks::loadCommon() {
  const bool Resumes = Keep.options().Resume != ResumeMode::Never;
  std::vector<uint64_t> Numbers;
  std::string Error;
  try {
    if (Lists)
      Numbers = Lists->numbers();
  } catch (const Failure &Cause) {
    Error = Keep.describeRefusal({Cause.what()});
  }
  requireAll(Error);
  Numbers.resize(poll<int64_t>(static_cast<int64_t>(Numbers.size())));
  Keep.noteCheckpoint(!Numbers.empty());
  // Rank 0's setting counts.
  const bool AllResume = poll<int64_t>(asVote(Lists && Resumes)) != 0;

  std::optional<Generation> Chosen;
  bool HasChosen = !AllResume;
  std::string Damage;
  for (const uint64_t Number : Numbers) {
    // For each rank its number and print; then whether there were races.
    std::vector<int64_t> Words(2 * Link.size() + 1);
    std::string Fault;
    try {
      if (Lists) {
        const Checkpoint List = decodeCheckpoint(
            HasChosen ? Lists->load(Number) : Lists->loadWhole(Number));
        if (List.Parts.size() != Link.size() && !HasChosen)
          Error = Keep.describeRefusal(
              {"it is of " + std::to_string(List.Parts.size()) +
               " ranks, and this job has " + std::to_string(Link.size())});
        for (size_t Rank = 0;
             Rank < std::min<size_t>(List.Parts.size(), Link.size()); ++Rank) {
          Words[2 * Rank] = static_cast<int64_t>(List.Parts[Rank].Number);
          Words[2 * Rank + 1] = static_cast<int64_t>(List.Parts[Rank].Print);
        }
        Words.back() = asVote(List.HasRaces);
      }
    } catch (const UnknownFormat &Cause) {
      Error = HasChosen ? "" : Keep.describeRefusal({Cause.what()});
    } catch (const Failure &Cause) {
      Fault = Cause.what();
    }
    requireAll(Error);
    Link.agree(Words, nullptr);
    const size_t At = size_t{2} * Link.rank();
    const RankPart Own{static_cast<uint64_t>(Words[At]),
                       static_cast<uint64_t>(Words[At + 1])};
    ListedBefore.insert(Own.Number);
    if (HasChosen)
      continue;
    Chosen.reset();
    try {
      if (Own.Number != 0)
        requirePart(Chosen.emplace(Keep.store().loadWhole(Own.Number)), Own);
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
    LastOffered = Listed = Own.Number;
    HadRaces = Words.back() != 0;
  }
  pin(0);
  try {
    if (!HasChosen && !Damage.empty())
      throw Failure(Damage);
    if (!HasChosen && Keep.options().Resume == ResumeMode::Must)
      throw Failure("it has just been removed");
    Keep.takeUp(std::move(Chosen));
  } catch (const Failure &Cause) {
    Error = Keep.describeRefusal({Cause.what()});
  }
  requireAll(Error);
}

Ranks::Company Ranks::join(RankDiscovery &Present, bool HasThreads) {
  if (Link.size() == 1)
    return Company::Apart;
  setLogRank(static_cast<int>(Link.rank()));
  const RankDiscovery::Outcome Found = Present.take(Link.rank(), Link.size());
  if (Found == RankDiscovery::Outcome::AnotherJob)
    fatal(ExitStatus::Refused, Keep.whyTaken());
  if (Found == RankDiscovery::Outcome::Some)
    return Company::NotAll;
  if (Found == RankDiscovery::Outcome::Alone) {
    info("no other rank is seen in " + inQuotes(Keep.options().Directory) +
         ", so this one saves and stops by itself");
    return Company::Apart;
  }
  Link.connect();
  const Company Result = chooseCompany(HasThreads);
  if (Result != Company::Together) {
    Link.disconnect();
    return Result;
  }
  holdDirectories();
  loadCommon();
  return Result;
}

void Ranks::pin(uint64_t Offered) {
  std::set<uint64_t> Others = ListedBefore;
  Others.insert(Offered);
  Keep.store().pin(Listed, std::move(Others));
}

bool Ranks::hasNews() const {
  const LatestGeneration Own = Keep.latest();
  return Own.KeepsWork && Own.Part.Number != LastOffered;
}

void Ranks::writeList(std::vector<RankPart> Parts, bool HasRaces) {
  Checkpoint List;
  List.Resumes = Way::Ranks;
  List.Program = program_invocation_short_name;
  List.Parts = std::move(Parts);
  List.HasRaces = HasRaces;
  Lists->commit(*Lists->begin(), encode(List), {});
  Lists->collect();
}

SaveNews Ranks::commit(const std::string &Obstacle, Clock::time_point Began,
                       bool HasRaces) {
  LatestGeneration Own;
  // A redo goes on saving meanwhile.
  do {
    Own = Keep.latest();
    pin(Own.Part.Number);
  } while (Keep.latest().Part.Number != Own.Part.Number);
  const bool IsNew =
      std::exchange(LastOffered, Own.Part.Number) != Own.Part.Number;

  auto [Fault, First] = firstOf(Obstacle);
  uint64_t Bytes = 0;
  if (Fault.empty()) {
    std::vector<int64_t> Words(size_t{3} * Link.size());
    const size_t At = size_t{3} * Link.rank();
    Words[At] = static_cast<int64_t>(Own.Part.Number);
    Words[At + 1] = static_cast<int64_t>(Own.Part.Print);
    Words[At + 2] = static_cast<int64_t>(IsNew ? Own.BytesWritten : 0);
    Link.agree(Words, nullptr);
    std::vector<RankPart> Parts;
    for (size_t Index = 0; Index < Words.size(); Index += 3) {
      Parts.push_back({static_cast<uint64_t>(Words[Index]),
                       static_cast<uint64_t>(Words[Index + 1])});
      Bytes += Words[Index + 2];
    }
    try {
      if (Lists)
        writeList(std::move(Parts), HasRaces);
    } catch (const Failure &Error) {
      Fault = Error.what();
    }
    std::tie(Fault, First) = firstOf(Fault);
  }
  if (!Fault.empty())
    return {Began, false, "on rank " + std::to_string(First) + ", " + Fault};

  ListedBefore = {std::exchange(Listed, Own.Part.Number)};
  pin(0);
  Keep.noteCheckpoint(true);
  if (Own.KeepsWork)
    report("saved " + Own.WayAndWork + " " + std::to_string(Bytes));
  return {Began, true,
          "saved all " + std::to_string(Link.size()) +
              " ranks: " + describeBytes(Bytes) + " in " +
              describeTime(Clock::now() - Began)};
}

} // namespace cuint
