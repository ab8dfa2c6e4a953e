// The processes that save as one: the ranks of an MPI job, or else this one
// alone. Each rank writes generations in a directory of its own. They count
// once rank 0 has listed one of each, in the job's.
//
// Without marks, a rerun sends all messages again, so none is saved. What must
// hold is that no rank's position depends on something that another has learned
// from its GPU or its clocks and not journaled. So each rank's coordinator
// first holds its program at its next GPU call, and all pass a barrier before
// any saves. The coordinators decide everything from the same reductions, and
// so stay in step without a leader. A rank that is not replayable saves only if
// it is in a launch then. Otherwise the list takes its latest generation, which
// is sound since a redo is checked against its own memory.
//
// But for its clock, MPI's functions are not wrapped at the link, which would
// take them out of a program's own archive of stubs. With CUINT_DIR set, the
// runtime redirects its object's imports as it starts.
//
// After MPI_Finalize the ranks cannot talk, and one may still be writing
// results. So each leaves a file as it ends, and the last removes the
// checkpoint.
#ifndef CUINT_MPI_RANKGROUP_H
#define CUINT_MPI_RANKGROUP_H

#include "mpi/Link.h"
#include "mpi/MarkMeeting.h"
#include "mpi/MessageOrderLog.h"
#include "mpi/RankDiscovery.h"
#include "mpi/Traffic.h"
#include "resume/common/Session.h"

#include <cstring>

namespace cuint {

inline constexpr const char *NotJoined =
    "its ranks share CUINT_DIR, and it uses the GPU before MPI_Init; call that "
    "first, or give each rank a directory";

class RankGroup final : public Peers {
public:
  explicit RankGroup(Session &Owner) : Run(Owner) {}

  /// Call it just after MPI_Init. If the ranks can save as one, it claims their
  /// directories, calls Claimed and loads their checkpoint, or ends them all.
  /// If they share a directory but cannot, it returns the reason, and else
  /// null.
  const char *join(RankDiscovery &Present, bool HasThreads,
                   const std::function<void()> &Claimed) CUINT_LOCKED;
  bool hasSeenInit() const { return Link != nullptr; }
  bool isOnlyRank() const { return Link && Link->size() == 1; }
  bool hasJoined() const { return Current != Membership::Alone; }
  /// Returns once all ranks have come to MPI_Finalize.
  void leave();
  /// The process is exiting, with or without MPI_Finalize.
  void silence();
  /// Whether the job should keep its checkpoint though this rank ends well. A
  /// launcher counts an end without MPI_Finalize as a failure.
  bool mayBeUnfinished() const {
    return Current != Membership::Alone || HasNotWorked;
  }
  /// This rank has refused its checkpoint. Returns true if the coordinators are
  /// going to end all ranks for that.
  bool announceRefusal();
  MessageOrderLog &messages() { return Messages; }
  Traffic &traffic() { return Counts; }
  void noteFirstMark() { AtFirstMark = Counts.balance(); }
  MarkMeeting &meeting() { return Meeting; }
  /// The result of the whole job's last save. Any thread may ask.
  SaveResult lastResult() const {
    return Run.Directory.rankCount() != 0 ? Result.get()
                                          : Run.Writer.lastResult();
  }
  void noteResult(SaveResult Next) { Result.set(std::move(Next)); }

  // The members below are the coordinator's, or of the thread that it has lent
  // the link to. All ranks call those that are not
  // const in the same order.

  /// The group changes only here, so that a turn is taken alone or together.
  void beginTurn() { IsTogether = Current != Membership::Alone; }
  bool isTogether() const { return IsTogether; }
  bool isLeaving() const { return Current == Membership::Leaving; }
  bool isRefusing() const { return IsRefusing; }
  unsigned rank() const override { return Link ? Link->rank() : 0; }
  std::vector<std::string> gather(const std::string &Own) override;
  /// Ballot is a struct of int64_t. Returns each field's greatest value, or
  /// nothing once KeepWaiting has returned false.
  template <typename Ballot>
  std::optional<Ballot> poll(Ballot Own, const MpiLink::Persists &KeepWaiting) {
    return IsTogether ? exchange(Own, KeepWaiting) : Own;
  }
  template <typename Ballot> Ballot poll(Ballot Own) {
    return IsTogether ? exchange(Own) : Own;
  }
  /// Throws Failure on all ranks if a message is in flight across this mark, or
  /// was across the first, where a rerun jumps.
  void requireNothingInFlight();
  /// Lists each rank's latest generation, unless any has an Error, and returns
  /// the result on all of them. Began is when they were held.
  SaveResult commit(const std::string &Error, Clock::time_point Began,
                    bool HasRaces);
  /// All ranks have come to MPI_Finalize.
  void disconnect(bool AnyHasWorked);
  /// Call it before the process ends, since the launcher then kills the others.
  void part();
  /// Puts the files back as this attempt found them, and ends all ranks.
  [[noreturn]] void refuse();

private:
  enum class Membership : uint8_t { Alone, Together, Leaving };

  template <typename Ballot>
  std::optional<Ballot> exchange(Ballot Own,
                                 const MpiLink::Persists &KeepWaiting) {
    std::vector<int64_t> Values(sizeof Own / 8);
    std::memcpy(Values.data(), &Own, sizeof Own);
    if (!Link->agree(Values, KeepWaiting))
      return std::nullopt;
    std::memcpy(static_cast<void *>(&Own), Values.data(), sizeof Own);
    return Own;
  }
  template <typename Ballot> Ballot exchange(Ballot Own) {
    return exchange(Own, nullptr).value_or(Own);
  }
  /// Ends all ranks if any has an Error.
  void requireAll(const std::string &Error);
  /// Returns the Text of the lowest rank that has one, and that rank.
  std::pair<std::string, unsigned> firstOf(const std::string &Text);
  const char *whyNotTogether(bool HasThreads);
  void claimDirectories();
  /// Returns whether the checkpoint's run has taken messages in an unknown
  /// order.
  bool loadCommon() CUINT_LOCKED;
  void pin(uint64_t Offered);
  std::string writeList(const LatestGeneration &Own, bool HasRaces,
                        uint64_t &Bytes);

  Session &Run;
  std::unique_ptr<MpiLink> Link;
  MessageOrderLog Messages;
  Traffic Counts;
  Traffic::Balance AtFirstMark;
  MarkMeeting Meeting;
  std::atomic<Membership> Current{Membership::Alone};
  std::atomic<bool> IsTogether{false};
  bool HasNotWorked = false;
  std::atomic<bool> IsRefusing{false};
  Guarded<SaveResult> Result;
  /// On rank 0, the store of the job's own directory.
  std::unique_ptr<Store> Lists;
  /// This rank's generations in the last list, and in others that are kept.
  uint64_t Listed = 0;
  std::set<uint64_t> ListedBefore;
};

} // namespace cuint

#endif // CUINT_MPI_RANKGROUP_H
