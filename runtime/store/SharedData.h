// The data files of the last good generation, which the next one may share.
// They are watched for damage, so that it does not spread.
//
// A data file is not written again; on a full disk, holes are punched where no
// generation has a blob. A new generation takes blobs from an earlier file only
// if
//
// - that spares it at least 1 MiB, and it uses at most 100 such files;
// - the replaced bytes in those files are no more than its own size;
// - the disk would still have room for a generation that shares nothing.
//
// Otherwise it writes them again, beginning with those of the emptiest file.
#ifndef CUINT_STORE_SHAREDDATA_H
#define CUINT_STORE_SHAREDDATA_H

#include "store/BlobWriter.h"
#include "store/StoreDirectory.h"

namespace cuint {

class SharedData {
public:
  explicit SharedData(StoreDirectory &Where) : Files(Where) {}

  const BytesByFile &files() const { return Known->files(); }
  /// Notes that a data file is good as it is now, or is about to be verified.
  void stamp(uint64_t Number) { Stamps[Number] = stampOf(Number); }
  /// Switches to the files of Newest, which have those sizes.
  void adopt(const Generation &Newest, BytesByFile Sizes);
  void forget() { Known = std::make_shared<Catalogue>(); }

  /// Finds the files that are lost or touched, and reads no data.
  Stock takeStock() const;
  /// Takes stock for a new generation, and verifies the touched files.
  Stock takeVerifiedStock();
  /// Verifies the next 128 MiB of the blobs that earlier generations wrote.
  void scrub(const std::atomic<bool> &IsCancelled);
  /// Frees the parts of the files that the last good generation does not use.
  void discardWaste();

private:
  /// Returns 0 if it cannot tell, so that the file is read before it is shared.
  uint64_t stampOf(uint64_t Number) const;
  /// Notes a data file as damaged if one of Blobs is. Throws if it cannot be
  /// opened.
  void reread(uint64_t Number, std::vector<Blob> Blobs);

  StoreDirectory &Files;
  uint64_t LastGood = 0;
  std::shared_ptr<const Catalogue> Known = std::make_shared<Catalogue>();
  /// Each file's FileState::Stamp when it was last known to be good.
  std::map<uint64_t, uint64_t> Stamps;
  std::set<uint64_t> Damaged;
  size_t NextToScrub = 0;
  /// The data that only the generation before the last good one has.
  uint64_t RetiredBytes = 0;
};

/// Returns 0, 1, ... for all blobs of Whole.
std::vector<size_t> indicesOf(const Generation &Whole);

} // namespace cuint

#endif // CUINT_STORE_SHAREDDATA_H
