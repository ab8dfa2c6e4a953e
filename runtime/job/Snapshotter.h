// The steps of one save, from a quiesced job to the writer. It runs on the
// coordinator's thread.
//
// Memory is cut into chunks of 1 MiB, and a save goes in these steps. The GPU
// waits for the middle three, and for the first too at the mark of a program
// that is not replayable.
//
// - prepare: the journal is written, tables are made, and spare device memory
//   is borrowed.
// - digest: one kernel reads all chunks. It also tells which are zeros, and
//   which may hold an address.
// - compare: a chunk needs no writing if it is zeros, if the rerun will make
//   it, or if the last generation or another chunk has its digest.
// - stage: one kernel copies the others to the spare memory. Those that do not
//   fit are written now.
// - write: eight threads each take 4 MiB to a pinned bounce buffer, checksum
//   it, and write it with direct I/O. Then comes the commit.
//
// One save is written at a time. A stop stages nothing, since nothing is to run
// after it.
//
// A chunk's digest has 128 bits. Each of 256 lanes takes MurmurHash3_x64_128 of
// every 256th block of 16 bytes, seeded with its number, and the hashes are
// added. It is proof against accidents, not against data that is made to
// collide.
//
// A resume must verify a generation before it can choose it, long before the
// program has allocated its memory. So a replayable program on one GPU keeps
// the blobs in spare memory until then, and reads the disk once. What does not
// fit, and all of it if the first CUDA call asks for the free memory, is read
// again, from the system's cache if that still has it. The GPU then digests
// what it has received, and that too is compared.
//
// Borrowed memory and the bounce buffers lie inside the fixed range, where no
// search for addresses looks. The helper threads start before main, so that
// they move no mapping under setarch -R.
//
// These cases differ:
//
// - the disk is slower than the interval: the next save begins when this one
//   has ended.
// - the GPU has too little spare memory: it also waits while the rest is
//   written. A 32nd of the card is never borrowed.
// - the program needs the borrowed memory: its call waits until that has been
//   written, and then succeeds. cudaMemGetInfo counts the memory as free.
// - a library or a graph could allocate unseen: the job waits for the write at
//   a mark, and at the end of a long launch.
// - a stop comes during a write: that write ends, and then what has changed
//   since is saved. So allow a stop the time of two writes.
// - the program ends during a write: it waits for the write, unless its status
//   is 0 and it has an earlier checkpoint.
#ifndef CUINT_JOB_SNAPSHOTTER_H
#define CUINT_JOB_SNAPSHOTTER_H

#include "job/StatusBoard.h"
#include "job/Strategies.h"

namespace cuint {

class Snapshotter {
public:
  Snapshotter(Session &Owner, Strategies &All, StatusBoard &Shared)
      : Run(Owner), Ways(All), Board(Shared) {}

  /// Interrupts the launches, and captures the job for a rerun, as an image, or
  /// both. That is written in the background, unless the job is about to stop
  /// or has a callback for the end. Launches may be left Resting. Throws
  /// Failure.
  std::optional<Obstacle> take(Occasion Why) CUINT_LOCKED;
  /// Saves only the host's inputs.
  void takeHostInputs() CUINT_LOCKED;

  /// Returns true, once, if take() has returned in a restored process.
  bool takeRestored() { return std::exchange(IsRestored, false); }

  /// Takes the request for a snapshot that may be pending. The next result is
  /// its answer.
  void takeRequest() {
    Run.Timing.takeRequest();
    RequestTaken = Clock::now();
  }
  Clock::time_point requestTaken() const { return RequestTaken; }
  /// When the GPUs last came to rest.
  Clock::time_point idleSince() const { return Idle; }

private:
  std::optional<Obstacle> take(Occasion Why, bool WantsImage) CUINT_LOCKED;
  void drain() CUINT_LOCKED;
  /// Drains the GPUs for a strategy, which does its preparations too.
  std::optional<Obstacle> drainFor(ResumeStrategy &Way, Occasion Why,
                                   Capture &Next) CUINT_LOCKED;
  void begin(Capture &Next) CUINT_LOCKED;
  /// Returns why there is no image, or "".
  std::string addImage(Capture &Next, Occasion Why) CUINT_LOCKED;
  void addHistory(Capture &Next);
  void hand(const std::shared_ptr<Capture> &Next) CUINT_LOCKED;

  Session &Run;
  Strategies &Ways;
  StatusBoard &Board;
  uint64_t Serial = 0;
  Clock::time_point RequestTaken;
  Clock::time_point Idle;
  bool IsRestored = false;
  /// The work in the last image that this process has taken or come from.
  std::optional<Duration> WorkInImage;
};

} // namespace cuint

#endif // CUINT_JOB_SNAPSHOTTER_H
