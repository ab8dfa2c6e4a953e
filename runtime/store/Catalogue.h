// The blobs of the last good generation, so that the next one can name them in
// place of writing the same bytes again.
#ifndef CUINT_STORE_CATALOGUE_H
#define CUINT_STORE_CATALOGUE_H

#include "store/Generation.h"
#include "support/Range.h"

#include <set>
#include <unordered_map>

namespace cuint {

struct HashOfDigest {
  size_t operator()(const Digest &Value) const noexcept { return Value.Low; }
};

/// Bytes, by the generation whose data file has them.
using BytesByFile = std::map<uint64_t, uint64_t>;

class Catalogue {
public:
  static constexpr size_t Absent = SIZE_MAX;

  Catalogue() = default;
  Catalogue(const std::vector<Blob> &Blobs, BytesByFile FileSizes);

  /// Returns the entry with those bytes, or Absent. Guess is tried first.
  size_t find(const Digest &Content, uint64_t Size, size_t Guess) const;
  /// The entry of the generation's blob at Index, or Absent.
  size_t entryOf(size_t Index) const;
  const Blob &operator[](size_t Entry) const { return Entries[Entry]; }
  size_t size() const { return Entries.size(); }
  const BytesByFile &files() const { return Sizes; }

  std::vector<Blob> blobsIn(uint64_t Number) const;
  /// Returns the stretches of a data file that no entry uses.
  std::vector<Range> wasteIn(uint64_t Number) const;

  /// Which files a generation of Total bytes should go on using, if Wanted are
  /// the bytes that it could take from each. It cannot do without Needed. Room
  /// is what the disk could hold of data in all.
  std::set<uint64_t> chooseFiles(const BytesByFile &Wanted,
                                 const std::set<uint64_t> &Needed,
                                 uint64_t Total, uint64_t Room) const;

private:
  std::vector<Blob> Entries;
  std::vector<size_t> EntryByIndex;
  std::unordered_map<Digest, size_t, HashOfDigest> EntryByContent;
  BytesByFile Sizes;
};

} // namespace cuint

#endif // CUINT_STORE_CATALOGUE_H
