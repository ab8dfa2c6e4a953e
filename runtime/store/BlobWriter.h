// The blobs of a generation on their way to the disk. They are first only
// listed. Those that the last generation lacks are then set aside, so that the
// job can go on, and are written last.
#ifndef CUINT_STORE_BLOBWRITER_H
#define CUINT_STORE_BLOBWRITER_H

#include "store/Catalogue.h"

#include <deque>
#include <functional>
#include <string_view>

namespace cuint {

/// Memory, other than the host's, that blobs come from.
class BlobSource {
public:
  virtual ~BlobSource() = default;
  /// Copies Pieces, end to end, to the bounce buffer Slot. Several threads call
  /// it at once.
  virtual void fetch(const std::vector<Range> &Pieces, char *Slot) = 0;
  /// Returns the Blob::Content of a piece that has those bytes.
  virtual Digest contentOf(std::string_view Bytes) const = 0;
  /// A hint that setAside() is to come, for about Most bytes or fewer.
  virtual void prepare(uint64_t Most) = 0;
  /// Copies the first pieces, as far as there is room, to where nothing changes
  /// them. Gives their new starts.
  virtual std::vector<uint64_t> setAside(const std::vector<Range> &Pieces) = 0;
  /// Frees the copies that setAside() has made.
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
  /// Gives back the room beyond that Size.
  virtual void truncateData(uint64_t Size) = 0;
  /// Called as the writer is destroyed, whether or not it was committed.
  virtual void closeData() noexcept = 0;
};

/// What the disk has of the last generation.
struct Stock {
  std::shared_ptr<const Catalogue> Blobs;
  /// The data files that are gone or damaged.
  std::set<uint64_t> Lost;
  /// The data files that have been written or replaced since they were read.
  std::set<uint64_t> Touched;
  /// How many bytes of data the disk could hold in all.
  uint64_t Room;
};

/// Collects and writes the blobs of one generation. Members throw Failure.
class BlobWriter {
public:
  BlobWriter(DataSink &Target, Stock OnDisk)
      : Sink(Target), Last(std::move(OnDisk)) {}
  BlobWriter(const BlobWriter &) = delete;
  ~BlobWriter();

  /// Adds a blob, whose bytes must not change before detach() or finish() ends.
  void add(std::string_view Bytes);
  /// Adds a blob from a source, which must last as long. Content may be zero.
  /// Unless IsSettled, the bytes may have changed since it was computed.
  void add(BlobSource &From, const Range &Piece, const Digest &Content,
           bool IsSettled);
  /// Adds the first Count blobs of the last generation.
  void keep(size_t Count);
  /// A hint that detach() will follow.
  void expectDetach() { WillDetach = true; }
  /// Allocates ahead for that many blobs, before the GPU has to wait.
  void expect(BlobSource &From, size_t Count, uint64_t Bytes);

  /// A hint that blobs of the host's memory will be added after detach() or
  /// flush().
  void expectHostBlobs() { ExpectsHost = true; }
  size_t count() const { return Entries.size(); }

  /// Sets the bytes aside, and writes those for which there is no room. Before
  /// more are added, flush() must be called.
  void detach();
  /// Writes the blobs so far, after which their sources may change.
  void flush();
  /// Flushes, and writes the blobs that Add adds. If that fails, they are
  /// dropped, and this returns why. The others can still be committed.
  std::string addOptional(const std::function<void()> &Add);
  /// Writes the remaining blobs, and lists all as those of generation Number.
  std::vector<Blob> finish(uint64_t Number);
  /// The size of the data file.
  uint64_t size() const { return End; }

private:
  struct Entry {
    /// Where the bytes come from; null for the host's memory.
    BlobSource *Source;
    uint64_t Start;
    Blob Stored;
    /// Where the catalogue (Old) or an earlier entry (Twin) has the same bytes.
    size_t Old = Catalogue::Absent;
    size_t Twin = Catalogue::Absent;
    bool IsSettled = true;
    bool IsAside = false;
  };

  void enlist(BlobSource &From);
  size_t firstWithSameBytes(size_t Index);
  void chooseFiles();
  void plan();
  void setAside(BlobSource *Source);
  void write(const std::vector<size_t> &Which);
  void writeRun(const size_t *First, const size_t *Beyond, char *Slot);
  void releaseSources() noexcept;

  DataSink &Sink;
  Stock Last;
  const Catalogue &Known = *Last.Blobs;
  /// Once the first entries have their places, these are all the files to be
  /// shared.
  std::set<uint64_t> NeededFiles;

  std::vector<Entry> Entries;
  std::vector<BlobSource *> Sources;
  std::deque<std::string> Copies;
  /// A hash table of the entries to be written, each as its index plus one.
  std::vector<size_t> ByContent;
  bool WillDetach = false;
  bool ExpectsHost = false;
  /// How many entries have their place, and how many have been set aside.
  size_t Planned = 0;
  size_t Detached = 0;
  /// The entries that are yet to be written, in the order of the file.
  std::vector<size_t> Unwritten;
  uint64_t End = 0;
};

} // namespace cuint

#endif // CUINT_STORE_BLOBWRITER_H
