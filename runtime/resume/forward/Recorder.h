// Puts what a closed program learns from the GPU on the journal, in the order
// of the calls. An asynchronous copy's bytes are taken when its stream gets to
// it, so it holds up the answers behind it.
#ifndef CUINT_RESUME_FORWARD_RECORDER_H
#define CUINT_RESUME_FORWARD_RECORDER_H

#include "device/PointerScanner.h"
#include "resume/common/SourceScan.h"
#include "resume/forward/Answer.h"
#include "resume/forward/DownloadShadows.h"

#include <deque>

namespace cuint {

/// Members throw Failure if the program must be treated as open from then on.
/// A Position includes the call at hand.
class Recorder {
public:
  /// Late is that of the position where recording begins.
  Recorder(Journal &Destination, uint64_t Limit, PointerScanner &Pointers,
           const Digest &Late)
      : Out(Destination), MaxBytes(Limit), Scanner(Pointers), LateInputs(Late) {
  }
  Recorder(const Recorder &) = delete;
  ~Recorder();

  void error(const Position &At, uint64_t Error);
  void reply(const Position &At, const Reply &Given);
  /// With a Stream, the copy is the last work in it. Otherwise it is complete.
  void download(const Position &At, const Transfer &Shape, CUstream Stream);
  /// The same, but proof against a program that changes the target as soon as
  /// it sees a flag at either end. False if the mailbox is full.
  bool download(const Position &At, const Transfer &Shape, CUstream Stream,
                DownloadShadows &Shadows);
  /// Calls its argument with some bytes, part by part.
  using Reader =
      std::function<void(const std::function<void(std::string_view)> &)>;
  /// Whether hold() may follow.
  bool canHold(uint64_t Size);
  /// A complete download without addresses, whose bytes Read can get for as
  /// long as it exists. They are written only if something needs that.
  void hold(const Position &At, uint64_t Size, Reader Read);
  /// An asynchronous upload from pinned memory, whose source is settled.
  void upload(const Digest &Content);
  /// One that is the last work in Stream.
  void upload(const Transfer &Shape, CUstream Stream);

  /// Writes what has become known, up to a download that is held.
  void harvest();
  /// The same, and those too.
  void writeHeld();
  /// Takes every letter that has arrived, even behind one that has not.
  void collectShadows();
  /// Throws if that many more bytes would be too many.
  void requireRoom(uint64_t Bytes) const;
  /// The memory that copies in progress take, or soon will.
  uint64_t pendingBytes() const { return PendingBytes; }
  bool isSettled() const { return Queue.empty(); }
  /// Whether a download in progress may still write there.
  bool mayWrite(const Range &Host);
  const Digest &lateInputs() const { return LateInputs; }

private:
  struct Entry {
    /// None for an upload.
    std::optional<Answer> Head;
    /// Set if the bytes come from a copy; its host end is the program's memory.
    std::optional<Transfer> Shape;
    std::string Bytes;
    /// Holds the bytes, or else their two ends, which then go to Ends.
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
  /// While there are any, every entry is known and has been examined.
  uint64_t DeferredBytes = 0;
};

/// Whether a download is taken whole through the mailbox.
bool fitsShadow(const Transfer &Shape);

/// Tells Scanner of an upload. One that is late cannot hold moving addresses.
/// True if it holds any.
bool examineUpload(const Transfer &Shape, bool IsLate, PointerScanner &Scanner,
                   const SourceScan &Scan = {});

} // namespace cuint

#endif // CUINT_RESUME_FORWARD_RECORDER_H
