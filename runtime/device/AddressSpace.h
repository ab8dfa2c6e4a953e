// What an address points at, and whether a snapshot holds it.
#ifndef CUINT_DEVICE_ADDRESSSPACE_H
#define CUINT_DEVICE_ADDRESSSPACE_H

#include "device/Regions.h"
#include "support/Digest.h"

#include <map>
#include <string>
#include <vector>

namespace cuint {

/// A __device__ or __constant__ variable, whose address differs by run.
struct Variable {
  /// A name that is the same in every build of the same source.
  std::string Name;
  Range Bytes;
  /// The slot of the variable's device.
  unsigned Slot = 0;
};

enum class MemoryKind : uint8_t {
  /// Arena and Variable are always in snapshots.
  Arena,
  Variable,
  /// Kinds that CUDA knows, but that snapshots hold only as Regions.
  Managed,
  Pinned,
  OtherDevice,
  /// Ordinary host memory, or no address at all.
  Unknown,
};

/// Returns the driver's view of Address, in which Arena and Variable are
/// OtherDevice. Any thread may ask, once CUDA has started.
MemoryKind askDriver(uint64_t Address);

/// Names Kind for a message, such as "managed memory".
const char *describe(MemoryKind Kind);

/// Whether Word is in the part of the address space that holds mappings.
/// Values below 2^32 are far more likely to be numbers.
inline bool couldBeAddress(uint64_t Word) {
  return Word >> 32 != 0 && Word >> 48 == 0;
}

constexpr uint64_t LowestHostAddress = uint64_t{1} << 46;

/// Whether Word is where a process has its heap, stacks and libraries. This
/// goes by value alone, so that two runs pick the same words of the same data.
inline bool couldBeHostAddress(uint64_t Word) {
  return Word >= LowestHostAddress && couldBeAddress(Word);
}

/// Whether this process gets its mappings where they would be taken for
/// addresses in the arena.
bool hostMapsNearArena();

/// Whether the host could read the word at Address.
bool isReadable(uint64_t Address);

/// Where the current device sees pinned memory; 0 if nowhere.
uint64_t deviceViewOf(uint64_t Pinned);

class AddressSpace {
public:
  void setVariables(unsigned Slot, std::vector<Variable> All);
  /// Lists a device's variables, in an order that is the same in every run.
  const std::vector<Variable> &variables(unsigned Slot) const {
    return ByName[Slot];
  }
  /// Forgets the variables and words of a device that has been reset.
  void forget(unsigned Slot);

  MemoryKind kindOf(uint64_t Address) const;
  /// The variable that holds Address or ends at it, or null.
  const Variable *variableAt(uint64_t Address) const;
  bool anyVariableStartsIn(const Range &Bytes) const;
  /// A value for Address that is the same in every run: itself in the arena,
  /// name and offset in a variable, and 0 elsewhere.
  uint64_t stableValue(uint64_t Address) const;

  Regions &regions() { return Held; }
  const Regions &regions() const { return Held; }
  Exclusions &exclusions() { return LeftOut; }

  /// Notes managed, pinned or pooled memory. Programs bias pointers, as for
  /// arrays that start at 1, so a pointer outside it may still lead there.
  void addOutsideMemory(const Range &Bytes);
  bool hasOutsideMemory() const { return !Outside.empty(); }
  /// The sizes of the managed, pinned and pooled memory, by address.
  const std::map<uint64_t, uint64_t> &outsideMemory() const { return Outside; }
  bool isNearOutsideMemory(uint64_t Address) const;
  /// Like isNearOutsideMemory(), but quicker, and allows a bias of a page only.
  bool isAtOutsideMemory(uint64_t Address) const;

  /// Notes an upload of a word that is an address and will differ in a rerun.
  void addMovingWord(uint64_t At, uint64_t Value);
  /// The uploaded moving words, by device address. Some may be overwritten.
  const std::map<uint64_t, uint64_t> &movingWords() const { return Moving; }
  bool hasMovingWords(const Range &Bytes) const;
  /// Returns the offsets in Bytes, a copy of device memory at At, of the
  /// uploaded moving words that are still there. A rerun has its own values for
  /// those.
  std::vector<uint64_t> findMovingWords(std::string_view Bytes,
                                        uint64_t At) const;

private:
  std::array<std::vector<Variable>, 16> ByName;
  std::vector<Variable> ByAddress;
  Regions Held;
  Exclusions LeftOut;
  /// The outside memory that there has ever been, freed or not.
  std::map<uint64_t, uint64_t> Outside;
  uint64_t LargestOutside = 0;
  std::map<uint64_t, uint64_t> Moving;
};

struct ProcessMapping {
  Range Bytes;
  /// The mapping is readable, and not a window on a device.
  bool IsHostMemory;
};

/// All mappings outside the arena, in order. Device memory is among them: the
/// driver reserves its addresses on the host too.
std::vector<ProcessMapping> readProcessMappings();
const ProcessMapping *mappingAt(const std::vector<ProcessMapping> &Maps,
                                uint64_t Address);

} // namespace cuint

#endif // CUINT_DEVICE_ADDRESSSPACE_H
