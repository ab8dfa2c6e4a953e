// Counts the calls, and keeps the digests that a rerun must match.
#ifndef CUINT_RESUME_COMMON_CALLSEQUENCE_H
#define CUINT_RESUME_COMMON_CALLSEQUENCE_H

#include "resume/common/Call.h"
#include "state/CallBarrier.h"

#include <thread>

namespace cuint {

struct Session;

/// Which of the program's threads have used the GPU, and how. Calls have an
/// order only while one thread at a time makes them.
struct ThreadRoles {
  const std::thread::id Main = std::this_thread::get_id();
  std::thread::id Launcher;
  /// The first thread other than the main one that has allocated.
  std::thread::id Allocator;

  bool HasManyLaunchers = false;
  /// One thread has set up, and has left the work to another.
  bool HasHandedOver = false;
};

/// Whether the calling thread is the first and only one to take that Role.
inline bool isOnlyIn(std::thread::id &Role) {
  if (Role == std::thread::id())
    Role = std::this_thread::get_id();
  return Role == std::this_thread::get_id();
}

class CallSequence {
public:
  explicit CallSequence(Session &Owner) : Run(Owner) {}

  const Position &position() const { return Reached; }
  /// Whether the program has launched, or has passed a mark that a rerun jumps
  /// to. A rerun does not repeat the copies from there on. Any thread may ask.
  bool hasBegun() const { return HasBegun; }

  ThreadRoles &threads() { return Threads; }
  /// The device variables as their modules were loaded, by the digest of the
  /// name.
  std::map<uint64_t, Digest> &initialValues() { return InitialValues; }

  /// Adds a call that has been made or skipped. Throws Refusal if the awaited
  /// checkpoint has another step in its place.
  void count(Call &Made, cudaError_t Result) CUINT_LOCKED;
  /// Adds a step that is only a part of a call. Throws Refusal likewise.
  void note(const StepDetails &Next) CUINT_LOCKED;
  /// A rerun can begin at a mark with that position.
  void restartAt(const Position &Mark) {
    Reached = Mark;
    HasBegun = true;
  }

private:
  void describeCopy(Call &Made) CUINT_LOCKED;

  Session &Run;
  Position Reached;
  std::atomic<bool> HasBegun{false};
  ThreadRoles Threads;
  std::map<uint64_t, Digest> InitialValues;
};

} // namespace cuint

#endif // CUINT_RESUME_COMMON_CALLSEQUENCE_H
