// How a rank's coordinator stops the program's thread at the mark that the
// ranks have chosen. Once all are there, it lends that thread the link to the
// others.
#ifndef CUINT_MPI_MARKMEETING_H
#define CUINT_MPI_MARKMEETING_H

#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace cuint {

class MarkMeeting {
public:
  // For the program's thread.

  /// Passes the mark with that Number. Returns true if the ranks have met
  /// there; the thread then has the link, until it calls leave().
  bool pass(uint64_t Number);
  /// Returns, with the link, once all ranks are ready to jump.
  void awaitJump();
  void leave(bool HasTakenMark);

  // For the coordinator.

  /// Returns the number of the next mark, where the thread is then held until
  /// aim() or cancel().
  uint64_t propose();
  void aim(uint64_t Number);
  bool hasArrived() const;
  bool awaitsJump() const;
  void cancel();
  /// Returns what the thread gives to leave().
  bool lend();

private:
  enum class Stage : uint8_t { Idle, Voting, Aiming, Jumping, Lent };

  void enter(Stage Next);

  mutable std::mutex Lock;
  std::condition_variable Changed;
  Stage Current = Stage::Idle;
  uint64_t Reached = 0;
  uint64_t Target = 0;
  bool IsTaken = false;
};

} // namespace cuint

#endif // CUINT_MPI_MARKMEETING_H
