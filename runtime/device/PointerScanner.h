// Follows the addresses that differ from run to run (of host memory, variables
// and code) to the device and back. A fast-forward must not skip a kernel that
// reaches the host through one, nor hand out one of the earlier run's.
#ifndef CUINT_DEVICE_POINTERSCANNER_H
#define CUINT_DEVICE_POINTERSCANNER_H

#include "device/AddressSpace.h"
#include "support/Log.h"

#include <bitset>
#include <set>
#include <string_view>

namespace cuint {

/// The program has done something that a fast-forward could not repeat.
class NotReplayable : public Failure {
public:
  using Failure::Failure;
};

class PointerScanner {
public:
  explicit PointerScanner(const AddressSpace &Known) : Addresses(Known) {}

  const AddressSpace &addresses() const { return Addresses; }

  /// Notes a launch. Uses has the kernel's KernelUse bits.
  void noteLaunch(unsigned Uses, const std::vector<uint64_t> &HostArguments,
                  bool ReachesHost);
  /// Returns whether Bytes, uploaded to the device address At, hold a moving
  /// address. Misses counts the false alarms of one upload, and limits its
  /// cost.
  bool noteUpload(std::string_view Bytes, uint64_t At, unsigned &Misses);
  /// Returns the least word that could matter to noteUpload().
  uint64_t lowestOfNote() const;
  void noteCopyFromVariable() { VariablesWereCopied = true; }
  void notePinned(const Range &Bytes);
  /// Says why what was noted makes the program not replayable, or returns null.
  const char *obstacle() const;

  /// Whether Bytes hold a stray: a moving address that no upload explains.
  bool holdsStray(std::string_view Bytes, uint64_t At);
  /// Returns a digest of Bytes that strays in them do not change.
  Digest stableDigest(std::string_view Bytes, uint64_t At);
  /// False if the memory at At surely holds no stray.
  bool mayHoldStray(uint64_t At) const;
  /// Returns sorted ranges into which every stray points.
  std::vector<ProcessMapping> homesOfStrays();
  /// Whether a stray could point into Word's page. Needs homesOfStrays().
  bool mayBeStrayNear(uint64_t Word) const;
  /// Has the next search read the process's mappings again.
  void refresh() { MapsExpire = {}; }
  /// Reads the process's mappings, for mappings(), mappingOf() and moves().
  void readMappings();
  const std::vector<ProcessMapping> &mappings() const { return Maps; }
  /// Returns the mapping that holds Word, or null. Needs couldBeAddress(Word).
  const ProcessMapping *mappingOf(uint64_t Word) const {
    return Populated[Word >> 32] ? mappingAt(Maps, Word) : nullptr;
  }
  /// Whether Word is an address that has reached a device, and is not the same
  /// in a rerun.
  bool moves(uint64_t Word) const;
  /// Returns a digest that two runs share only if no moving address differs.
  Digest bindings() const;

private:
  void addHostPointer(uint64_t Pointer);
  bool wasGiven(const Range &Mapping) const;
  void noteLikelyNumber(uint64_t Word);
  template <typename Callable>
  bool anyStray(std::string_view Bytes, uint64_t At, Callable Test);

  const AddressSpace &Addresses;
  bool KernelsMovePointers = false;
  bool KernelsMeasurePointers = false;
  bool KernelsReachHost = false;
  bool VariablesWereCopied = false;
  bool HostPointersUploaded = false;
  bool PinnedPointersUploaded = false;
  /// The pages that host pointers on the device point into.
  std::set<uint64_t> HostPages;
  /// The pages that uploaded words point into which are likely to be numbers.
  std::set<uint64_t> DoubtfulPages;
  Digest HostPointers;

  std::vector<ProcessMapping> Maps;
  /// Which stretches of 4 GiB have any mapping.
  std::bitset<1 << 16> Populated;
  Clock::time_point MapsExpire;
};

/// Whether this process has the addresses that its next run will have.
bool addressesStayPut();

} // namespace cuint

#endif // CUINT_DEVICE_POINTERSCANNER_H
