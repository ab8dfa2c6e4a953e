// Memory as it was at the first mark. Every run passes that point with the same
// contents but for addresses, which makes it the check of a rerun's set-up, and
// a dictionary from one run's addresses to another's: a saved word that was at
// some place then becomes the word that the rerun has at that place. A number
// that only looks like an address is the same in both runs, and so stays.
#ifndef CUINT_RESUME_MARKS_RELOCATIONTABLE_H
#define CUINT_RESUME_MARKS_RELOCATIONTABLE_H

#include "device/Chunks.h"
#include "device/PointerScanner.h"
#include "store/Checkpoint.h"

#include <unordered_map>

namespace cuint {

/// Who may have put addresses in some bytes, which decides what counts as one.
enum class Author : uint8_t {
  Device,
  HostOrDevice,
  /// Named state of the size of a struct, and of an array.
  HostRecord,
  HostArray,
};

/// The memory whose contents a rerun must have too.
enum class Checked : uint8_t { Nothing, Regions, All };

/// Members throw Failure. The devices must be idle.
class RelocationTable {
public:
  RelocationTable(AddressSpace &Known, PointerScanner &Pointers)
      : Addresses(Known), Scanner(Pointers) {}

  /// Add memory to the table, in an order that is the same in every run. The
  /// device's context must be current.
  void addDevice(Device &Gpu, SnapshotTools &Tools, bool WithRegions,
                 Checked Which);
  void addHost(const Range &Bytes);
  const std::vector<SetUpChunk> &checks() const { return Checks; }
  /// Returns a digest that two runs share only if no area has moved.
  Digest bindings() const;
  /// Lists the addresses that pinned and managed memory holds.
  std::vector<uint64_t> pointersInRegions() const;
  /// The address of a chunk that another run had other contents in, or 0.
  uint64_t findDifference(const std::vector<SetUpChunk> &Other) const;

  /// Scans Chunks for those that may hold addresses, and so need relocate().
  ChunkScan scan(SnapshotTools &Tools, const std::vector<Range> &Chunks);
  void prepareToSave() { Scanner.readMappings(); }
  /// Adds the addresses in Bytes, a copy of the Index-th chunk, which is at At.
  /// False if one of them cannot be translated.
  bool relocate(std::string_view Bytes, uint64_t At, size_t Index, Author From,
                std::vector<Relocation> &Into) const;

  /// Looks up this run's words, while memory is still as at the first mark.
  void lookUp(const std::vector<Relocation> &InState,
              const std::vector<DeviceImage> &Images);
  /// Puts this run's Words in Bytes, the Index-th chunk, which will be at At.
  void apply(const std::vector<Relocation> &Words, size_t Index, char *Bytes,
             const Range &At);

private:
  struct Area {
    Range Bytes;
    /// The tools of the area's device; null for host memory.
    SnapshotTools *Tools;
    CUcontext Context;
  };
  struct Anchor {
    uint64_t Value;
    uint64_t Source;
  };

  void add(const Area &Next, const Digest &Content, bool MayHoldAddresses);
  static std::string_view read(const Area &Which);
  std::optional<uint64_t> sourceOf(uint64_t Word, uint64_t At,
                                   Author From) const;
  bool isStray(uint64_t Word, Author From) const;
  /// Whether Word points to host memory that is no region and no variable.
  bool isInLooseHostMemory(uint64_t Word) const;

  AddressSpace &Addresses;
  PointerScanner &Scanner;
  std::vector<Area> Areas;
  std::vector<SetUpChunk> Checks;
  /// The areas that move, by address.
  std::map<uint64_t, size_t> MovingAreas;
  std::unordered_map<uint64_t, Anchor> ByAddress;
  std::unordered_map<uint64_t, uint64_t> SourceByValue;
  std::map<uint64_t, uint64_t> ValueBySource;
};

} // namespace cuint

#endif // CUINT_RESUME_MARKS_RELOCATIONTABLE_H
