// Memory outside the arena that an open program's checkpoints can hold:
// managed, pinned, and what the program adds. It moves from run to run, so each
// piece has a key that depends only on the calls.
#ifndef CUINT_DEVICE_REGIONS_H
#define CUINT_DEVICE_REGIONS_H

#include "support/Range.h"

#include <map>
#include <set>
#include <string_view>

namespace cuint {

class Regions {
public:
  /// Bytes are as the device sees them. The host may have another address.
  void add(const Range &Bytes, uint64_t HostStart);
  /// A __managed__ variable.
  void addNamed(std::string_view Name, const Range &Bytes);
  /// By the host's address. Gives what is gone, which may be nothing.
  Range remove(uint64_t HostStart);

  const std::map<uint64_t, Range> &byKey() const { return ByKey; }
  /// The same in every run for an address in a region or at its end; else 0.
  uint64_t stableValue(uint64_t Address) const;
  bool contains(uint64_t Address) const { return stableValue(Address) != 0; }
  /// Equal at two times if the regions are, at the same addresses.
  uint64_t fingerprint() const { return Sum; }

private:
  void insert(uint64_t Key, const Range &Bytes, uint64_t HostStart);

  std::map<uint64_t, Range> ByKey;
  /// By both of a region's addresses.
  std::map<uint64_t, uint64_t> KeyByStart;
  /// A key is the lowest number not in use, so that memory which a loop
  /// allocates and frees leaves no trace.
  std::set<uint64_t> FreeKeys;
  uint64_t KeysMade = 0;
  uint64_t Sum = 0;
};

/// When the program wants memory left out of checkpoints.
enum class Exclusion : uint8_t { Never, AtMarks, Always };

class Exclusions {
public:
  void add(const Range &Bytes, Exclusion When);
  /// Those bytes have been freed.
  void forget(const Range &Bytes);
  /// Never, unless one call has covered all of Chunk.
  Exclusion of(const Range &Chunk) const;

private:
  std::map<uint64_t, std::pair<uint64_t, Exclusion>> SizeByStart;
};

} // namespace cuint

#endif // CUINT_DEVICE_REGIONS_H
