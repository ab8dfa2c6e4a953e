// Memory outside the arena that checkpoints can hold if the program is not
// replayable: managed, pinned, and what the program adds. It moves from run to
// run, so each piece has a key that depends only on the calls.
#ifndef CUINT_DEVICE_REGIONS_H
#define CUINT_DEVICE_REGIONS_H

#include "support/Range.h"

#include <map>
#include <set>
#include <string_view>
#include <vector>

namespace cuint {

class Regions {
public:
  /// Adds a region that the device sees as Bytes, and the host at HostStart.
  void add(const Range &Bytes, uint64_t HostStart);
  /// Adds a __managed__ variable.
  void addNamed(std::string_view Name, const Range &Bytes);
  /// Removes the region at that host address, and returns it or an empty range.
  Range remove(uint64_t HostStart);

  const std::map<uint64_t, Range> &byKey() const { return ByKey; }
  /// Lists the regions, both as the host and as the device sees them.
  std::vector<Range> places() const;
  /// Returns a value that every run has for an address in or just past a
  /// region, and 0 for other addresses.
  uint64_t stableValue(uint64_t Address) const;
  bool contains(uint64_t Address) const { return stableValue(Address) != 0; }
  /// A value that is equal at two times if the regions and their addresses are.
  uint64_t fingerprint() const { return Sum; }

private:
  void insert(uint64_t Key, const Range &Bytes, uint64_t HostStart);

  std::map<uint64_t, Range> ByKey;
  /// Each region's key, by its address on the device and by that on the host.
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
  /// Drops the exclusions of memory that has been freed.
  void forget(const Range &Bytes);
  /// Returns the exclusion that covers all of Chunk, or else Never.
  Exclusion of(const Range &Chunk) const;

private:
  std::map<uint64_t, std::pair<uint64_t, Exclusion>> SizeByStart;
};

} // namespace cuint

#endif // CUINT_DEVICE_REGIONS_H
