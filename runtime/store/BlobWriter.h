// The blobs of a generation on their way to the disk. They are first only
// listed. Those that the last generation lacks are then set aside, so that the
// job can go on, and are written last.
#ifndef CUINT_STORE_BLOBWRITER_H
#define CUINT_STORE_BLOBWRITER_H

#include "store/Catalogue.h"

#include <deque>
#include <string_view>

namespace cuint {

/// Memory other than the host's.
class BlobSource {
public:
  virtual ~BlobSource() = default;
  /// Copies Pieces, end to end, to a slot of the ring. Several threads call it
  /// at once.
  virtual void fetch(const std::vector<Range> &Pieces, char *Slot) = 0;
  /// The Content of a piece that has those bytes.
  virtual Digest contentOf(std::string_view Bytes) const = 0;
  /// A hint that setAside() is to come, for about Most bytes or fewer.
  virtual void prepare(uint64_t Most) = 0;
  /// Copies the first pieces, as far as there is room, to where nothing changes
  /// them. Gives their new starts.
  virtual std::vector<uint64_t> setAside(const std::vector<Range> &Pieces) = 0;
  /// Those copies are no longer needed.
  virtual void release() noexcept = 0;
};

/// What a BlobWriter needs of its store.
class DataSink {
public:
  virtual ~DataSink() = default;
  /// Creates the generation's data file, unless that has been done.
  virtual void openData() = 0;
  /// Several threads call it at once.
  virtual void writeData(uint64_t Offset, const char *Bytes, size_t Size) = 0;
  /// The writer is gone, whether or not it was committed.
  virtual void closeData() noexcept = 0;
};

/// What the disk has of the last generation.
struct Stock {
  std::shared_ptr<const Catalogue> Blobs;
  /// Its files that are gone or damaged.
  std::set<uint64_t> Lost;
  /// Others that have been written or replaced since they were last read.
  std::set<uint64_t> Touched;
  /// As in Catalogue::chooseFiles().
  uint64_t Room;
};

/// Members throw Failure.
class BlobWriter {
public:
  BlobWriter(DataSink &Target, Stock OnDisk)
      : Sink(Target), Last(std::move(OnDisk)) {}
  BlobWriter(const BlobWriter &) = delete;
  ~BlobWriter();

  /// Each of these two adds a blob, whose bytes must stay as they are until
  /// detach() or finish() has returned.
  void add(std::string_view Bytes);
  /// Content may be zero. Unless IsSettled, the bytes may have changed since it
  /// was taken.
  void add(BlobSource &From, const Range &Piece, const Digest &Content,
           bool IsSettled);
  /// Adds the first Count blobs of the last generation.
  void keep(size_t Count);
  /// A hint that detach() will follow.
  void expectDetach() { WillDetach = true; }
  /// Does now, while there is time, what it can for that many blobs to come.
  void expect(BlobSource &From, size_t Count, uint64_t Bytes);

  /// Sets the bytes aside, and writes those for which there is no room. Nothing
  /// can be added afterwards.
  void detach();
  /// Writes the rest. Number is the new generation's.
  std::vector<Blob> finish(uint64_t Number);
  /// Of the data file.
  uint64_t size() const { return End; }

private:
  struct Entry {
    /// Null for the host's memory.
    BlobSource *Source;
    uint64_t Start;
    Blob Stored;
    /// The same bytes in the catalogue, and in an earlier entry.
    size_t Old = Catalogue::Absent;
    size_t Twin = Catalogue::Absent;
    bool IsSettled = true;
    bool IsAside = false;
  };

  void enlist(BlobSource &From);
  size_t firstWithSameBytes(size_t Index);
  void dropCostlyShares();
  void plan();
  void setAside(BlobSource *Source);
  void write(const std::vector<size_t> &Which);
  void writeRun(const size_t *First, const size_t *Beyond, char *Slot);
  void releaseSources() noexcept;

  DataSink &Sink;
  Stock Last;
  const Catalogue &Known = *Last.Blobs;
  std::set<uint64_t> NeededFiles;

  std::vector<Entry> Entries;
  std::vector<BlobSource *> Sources;
  std::deque<std::string> Copies;
  /// A hash table of one more than the entries that are to be written.
  std::vector<size_t> ByContent;
  bool WillDetach = false;
  bool IsPlanned = false;
  bool IsDetached = false;
  /// Entries, in the order of their places in the file.
  std::vector<size_t> Unwritten;
  uint64_t End = 0;
};

} // namespace cuint

#endif // CUINT_STORE_BLOBWRITER_H
