// Finds the addresses in suspended blocks that a resume could not put right:
// pointers to anything but the arena and the landmarks, and numbers that are
// addresses outside the arena.
#ifndef CUINT_LAUNCH_FOREIGNADDRESSES_H
#define CUINT_LAUNCH_FOREIGNADDRESSES_H

#include "launch/PointerRebaser.h"

#include <string_view>
#include <unordered_set>

namespace cuint {

class ForeignAddresses {
public:
  /// WithRegions says that the launch may use a number as a pointer to managed
  /// or pinned memory.
  ForeignAddresses(const Device &Gpu, bool WithRegions);

  /// Notes an address that the host has handed over, other than by an upload.
  void addGiven(uint64_t Address) { Given.insert(Address); }

  void notePointer(uint64_t Pointer);
  /// Searches Bytes, a copy of memory at At, for numbers that are addresses.
  void noteNumbers(std::string_view Bytes, uint64_t At);
  bool anyFound() const { return Found; }

private:
  bool isAddress(uint64_t Number) const;

  const AddressSpace &Addresses;
  const PointerRebaser Known;
  bool ReachesRegions;
  /// The addresses that the host has put in the launch's reach.
  std::unordered_set<uint64_t> Given;
  /// The pages that a pointer has led to, and that have proved to be unmapped.
  std::unordered_set<uint64_t> EmptyPages;
  bool Found = false;
};

} // namespace cuint

#endif // CUINT_LAUNCH_FOREIGNADDRESSES_H
