// The host memory that the program can reach at its mark and has not named.
// After a jump it is as the set-up has left it, so a mark can be used only
// while it is that way.
//
// It is the live locals, the frames and registers of the callers, the static
// variables, the thread-specific values, and whatever those lead to on the
// heap. Any word may be a pointer. The variables of other threads cannot be
// seen, so none may be running. The program must also have the same files open,
// since a jump opens and closes none.
#ifndef CUINT_RESUME_MARKS_UNNAMEDSTATE_H
#define CUINT_RESUME_MARKS_UNNAMEDSTATE_H

#include "cuint/cuint.h"
#include "resume/marks/NamedState.h"
#include "support/TimeBudget.h"

#include <map>
#include <ostream>

namespace cuint {

/// A call of cuint_mark. The last three are the arguments of cuint_mark_with,
/// or null if the tool has not seen the call.
struct MarkSite {
  const char *File;
  unsigned Line;
  const cuint_local *Locals = nullptr;
  const void *Callers = nullptr;
  char *Entered = nullptr;
};

/// Begins to watch the program's heap, libraries, threads and pipes. No other
/// thread may be running. Throws Failure.
void watchUnnamedState();

class UnnamedState {
public:
  /// The program vouches that those Bytes do not matter, or that none do.
  void exclude(const Range &Bytes) { Excluded.push_back(Bytes); }
  void assumeNamed() { IsAssumedNamed = true; }
  bool isAssumedNamed() const { return IsAssumedNamed; }
  /// Gives the Pointers that pinned and managed memory holds.
  void follow(std::vector<uint64_t> Pointers) {
    InRegions = std::move(Pointers);
  }

  /// Looks at the memory at the first mark. IsSaved tells of an address whether
  /// checkpoints hold it anyway. Returns why that cannot be done, or "".
  std::string take(const MarkSite &Site, const NamedState &Named,
                   bool WithLibraries,
                   const std::function<bool(uint64_t)> &IsSaved);
  /// Whether findObstacle() has lately taken little of the job's time.
  bool isCheap() const { return Budget.allows(Clock::now()); }
  /// Says why a jump to this mark could lose state, or returns "".
  std::string findObstacle(const MarkSite &Site);

  /// The file streams that write, which the jump deals with.
  const std::vector<std::ostream *> &streams() const { return Streams; }

private:
  class Search;
  struct Piece {
    Range Bytes;
    Digest Contents;
    /// Its place in Labels.
    size_t Label;
    /// The index of the local whose address it counts from, or -1.
    int Local;
  };

  /// Describes some memory that differs from the first mark, or returns "".
  std::string findChange(const MarkSite &Site);

  std::vector<Range> Excluded;
  std::vector<uint64_t> InRegions;
  std::atomic<bool> IsAssumedNamed{false};
  std::vector<Piece> Pieces;
  std::vector<std::string> Labels;
  /// The label of each block of the heap among the pieces.
  std::map<uint64_t, size_t> BlockLabels;
  std::vector<std::ostream *> Streams;
  bool HasThreadLocals = false;
  bool ChecksLibraries = false;
  /// Whether take() has looked, and the counts at that time.
  bool IsTaken = false;
  uint64_t PipeReads = 0;
  uint64_t LibraryChanges = 0;
  std::vector<uint64_t> ThreadValues;
  std::map<int, std::string> OpenFiles;
  TimeBudget Budget{std::chrono::milliseconds(50)};
};

} // namespace cuint

#endif // CUINT_RESUME_MARKS_UNNAMEDSTATE_H
