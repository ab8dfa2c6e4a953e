// Puts what a replayable program learns from the GPU on the journal, in the
// order of the calls. An asynchronous copy's bytes are taken when its stream
// gets to it, so it holds up the answers behind it.
#ifndef CUINT_RESUME_FORWARD_RECORDER_H
#define CUINT_RESUME_FORWARD_RECORDER_H

#include "device/PointerScanner.h"
#include "resume/common/SourceScan.h"
#include "resume/forward/Answer.h"
#include "resume/forward/DownloadShadows.h"

#include <deque>

namespace cuint {

/// Members throw Failure if the program is not replayable from then on. A
/// Position includes the call at hand.
class Recorder {
public:
  /// Late is the digest of the late inputs where recording begins.
  Recorder(Journal &Destination, uint64_t Limit, PointerScanner &Pointers,
           const Digest &Late)
      : Out(Destination), MaxBytes(Limit), Scanner(Pointers), LateInputs(Late) {
  }
  Recorder(const Recorder &) = delete;
  ~Recorder();

  void error(const Position &At, uint64_t Error);
  void reply(const Position &At, const Reply &Given);
  /// Records a download, which is the last work in Stream, or complete if none.
  void download(const Position &At, const Transfer &Shape, CUstream Stream);
  /// Records a download from a second copy, in case the program changes the
  /// target as soon as it sees a flag at either end. False if Shadows is full.
  bool download(const Position &At, const Transfer &Shape, CUstream Stream,
                DownloadShadows &Shadows);
  /// Calls its argument with some bytes, part by part.
  using Reader =
      std::function<void(const std::function<void(std::string_view)> &)>;
  /// Whether hold() may defer a download of that size.
  bool canHold(uint64_t Size);
  /// Defers a complete download without addresses, whose bytes Read can get for
  /// as long as it exists. They are written only if something needs that.
  void hold(const Position &At, uint64_t Size, Reader Read);
  /// Records an asynchronous upload from pinned memory whose source is settled.
  void upload(const Digest &Content);
  /// Records an asynchronous upload that is the last work in Stream.
  void upload(const Transfer &Shape, CUstream Stream);

  /// Writes the entries that are known, up to a deferred download.
  void harvest();
  /// Writes the entries that are known, deferred downloads included.
  void writeHeld();
  /// Takes every second copy that has arrived, even behind one that has not.
  void collectShadows();
  /// Throws if that many more bytes would be too many.
  void requireRoom(uint64_t Bytes) const;
  /// The memory that copies in progress take, or soon will.
  uint64_t pendingBytes() const { return PendingBytes; }
  bool isSettled() const { return Queue.empty(); }
  /// Whether a download in progress may still write to that host memory.
  bool mayWrite(const Range &Host);
  const Digest &lateInputs() const { return LateInputs; }

private:
  struct Entry {
    /// The answer to be journaled; none for an upload.
    std::optional<Answer> Head;
    /// Set if the bytes come from a copy; its host end is the program's memory.
    std::optional<Transfer> Shape;
    std::string Bytes;
    /// A second copy of the bytes, or of their two ends, which then go to Ends.
    std::unique_ptr<DownloadShadows::Shadow> Copy;
    std::string Ends;
    Reader Deferred;
    Digest Content;
    std::atomic<bool> Known{true};
  };

  std::shared_ptr<Entry> enqueue(std::optional<Answer> Head, uint64_t Size);
  void capture(const std::shared_ptr<Entry> &Into, const Place &Host,
               CUstream Stream);
  void findAddresses(Answer &Head, const Transfer &Shape);
  void writeUpTo(bool StopAtDeferred);
  void writeDownload(Answer Head, const Transfer &Shape);
  static bool isKnown(Entry &Next);
  void write(Entry &Next);

  Journal &Out;
  uint64_t MaxBytes;
  PointerScanner &Scanner;
  Digest LateInputs;
  std::deque<std::shared_ptr<Entry>> Queue;
  uint64_t PendingBytes = 0;
  /// The bytes of deferred downloads. While there are any, every entry is known
  /// and has been examined.
  uint64_t DeferredBytes = 0;
};

/// Whether a download is small enough for a second copy of all of it.
bool fitsShadow(const Transfer &Shape);

/// Tells Scanner of an upload, and returns whether it holds moving addresses.
/// Throws NotReplayable if a late one does.
bool examineUpload(const Transfer &Shape, bool IsLate, PointerScanner &Scanner,
                   const SourceScan &Scan = {});

} // namespace cuint

#endif // CUINT_RESUME_FORWARD_RECORDER_H
