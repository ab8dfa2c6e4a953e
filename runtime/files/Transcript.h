// What the job has printed to standard output, over all its attempts.
//
// A rerun's output is held against it. Lines that the destination has already
// are not printed again, and lines that the rerun jumps over or skips are
// printed from here. A position counts bytes from the job's first.
//
// A line may differ from the one that an earlier attempt printed there, as by a
// time. Before the checkpoint, a log that has the old line keeps it. After the
// checkpoint, the old lines are cut off from there, unless anyone else has
// written to the file since, as standard error does with 2>&1. Then they stay,
// and each line that differs is printed again.
#ifndef CUINT_FILES_TRANSCRIPT_H
#define CUINT_FILES_TRANSCRIPT_H

#include "host/LibcHooks.h"
#include "host/MappedFile.h"
#include "store/Checkpoint.h"

#include <mutex>

namespace cuint {

/// The first bytes of a transcript's file, which are updated in place. Its text
/// follows the first page.
struct TranscriptHeader {
  /// Tells whether a file still holds what has been delivered to it.
  struct Anchor {
    /// The destination has the text up to here.
    uint64_t Delivered = 0;
    /// Where that ends in the file, and its last bytes. TailSize is above that
    /// of Tail if it was no file.
    uint64_t End = 0;
    uint64_t TailSize = UINT64_MAX;
    std::array<char, 64> Tail{};
  };

  std::array<char, 8> Magic{'C', 'U', 'I', 'N', 'T', 'O', 'U', 'T'};
  /// It changes when a run that starts over prints other text.
  uint64_t Id = 0;
  uint64_t Length = 0;
  /// The file holds the text up to here.
  uint64_t Stored = 0;
  /// From this position on, the destination has the text and nothing else.
  uint64_t OwnFrom = 0;
  /// As of the last write, and of the last sync.
  Anchor Latest;
  Anchor Synced;
};

/// Any thread may call any member, and only sync() throws.
class Transcript {
public:
  static constexpr uint64_t MostBytes = 256 << 20;

  /// Takes up the file at Where, if there is one. With OnlyNew, standard output
  /// is taken to hold all that earlier attempts have delivered. Throws Failure.
  Transcript(std::string Where, bool OnlyNew, bool IsResuming);

  /// Stands in for write() on a descriptor of standard output.
  long write(int To, std::string_view Bytes);

  /// The position of the next byte that is written.
  uint64_t position() const { return Cursor; }
  /// Returns the Id for a checkpoint, which fixes it.
  uint64_t idForCheckpoint();

  /// Discards output until arrive(), which prints the saved run's in its place.
  void mute() { Current = Mode::Muted; }
  /// Prints the saved run's text from From to To, as far as the destination
  /// lacks it, and goes on from there.
  void jump(uint64_t SavedId, uint64_t From, uint64_t To);
  /// The rerun has caught up, or has no checkpoint. Saved is null in the second
  /// case.
  void arrive(const OutputState *Saved);
  /// Goes on from the position of an image, having printed what the destination
  /// lacks
  /// of the text before it.
  void resumeAt(uint64_t SavedId, uint64_t Position);
  /// Whether lines are awaited that the saved run printed between its last call
  /// and its save.
  bool awaitsRepeats() const { return AwaitsRepeats; }
  void endRepeats() { AwaitsRepeats = false; }
  /// The run ends before it has caught up, so what it has printed may tell why.
  void showHidden();

  void sync();
  /// The process is about to end. Waits until what another thread has just
  /// printed is counted, and holds up every later write.
  void freeze();

private:
  enum class Mode : uint8_t { CatchingUp, Muted, StartingOver, Live };

  /// Each takes some bytes off the front of Bytes, and adds to Out what is to
  /// be printed.
  void followOld(std::string_view &Bytes, std::string &Out);
  void followExpected(std::string_view &Bytes, std::string &Out);
  /// Returns false unless Bytes begin with a line among the repeats.
  bool dropRepeat(std::string_view &Bytes);
  void printSaved(uint64_t SavedId, uint64_t From, uint64_t To);
  /// Returns the end of a line near the cursor that is the rerun's present one,
  /// which has that End.
  std::optional<uint64_t> findNearby(std::string_view End) const;
  void diverge(int To, std::string &Out);
  long writeNew(int To, std::string_view Bytes);
  bool print(int To, std::string_view Bytes);
  void store(std::string_view Bytes);
  void advance(uint64_t Count, bool IsDelivered);
  void noteDelivery(int To, std::string_view Bytes);
  void findDelivered(bool OnlyNew);
  void hide(std::string_view Bytes);
  std::string_view text(uint64_t From, uint64_t To) const;
  void publish();

  const std::string Path;
  /// Standard output, whatever the program has made of descriptor 1.
  const int Destination;
  std::mutex Lock;
  MappedFile Map;
  TranscriptHeader State;
  std::atomic<uint64_t> Cursor{0};
  std::atomic<Mode> Current;
  /// State.Id, for a thread without the lock.
  std::atomic<uint64_t> Id{0};
  /// The rerun's present line differs from the old one, and is still to end.
  bool IsInOtherLine = false;
  bool IsFile = false;
  /// What the destination had when this run began.
  uint64_t HeldAtStart = 0;
  /// The line that it had only in part, until the rest is printed.
  std::string OpenLine;
  /// The end of what has been left out because the rerun had not caught up.
  std::string Hidden;
  /// Lines that the destination has beyond one that has differed.
  struct Lookahead {
    std::string Text;
    size_t Line = 0;
    /// How much of the line has come.
    size_t Matched = 0;
    bool HasDiffered = false;
  } Expected;
  /// What the saved run printed after its last call, and has yet to come again.
  std::string Repeats;
  std::atomic<bool> AwaitsRepeats{false};
};

} // namespace cuint

#endif // CUINT_FILES_TRANSCRIPT_H
