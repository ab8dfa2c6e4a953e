// A launch's arguments, less the noise that differs between equal runs.
//
// A kernel's record says whether it uses statics, the heap or textures;
// Thrust's and CUB's kernels have records too. Each word of its arguments is
// looked up with the driver. If it can load pointers from memory, uploads and
// device memory are searched for words that point out of the fixed range.
// Values below 2^32 count as numbers, unless the executable is not PIE and so
// has memory there.
//
// A launch is saved only if all that it can change is known to be saved. The
// driver cannot tell an address in the device heap from a number, so two rules
// stand in for the search:
//
// - Once a kernel has run that may store the address of heap memory or of a
//   static local, or whose code is unknown, no launch that loads pointers is
//   saved.
// - If a library or the driver API may have device memory of its own, every
//   word among the addresses that the driver has reserved counts as a pointer
//   to that memory.
//
// The runtime does its own work through the driver API, so that it never clears
// or sets the error that cudaGetLastError returns.
#ifndef CUINT_LAUNCH_ARGUMENTS_H
#define CUINT_LAUNCH_ARGUMENTS_H

#include "support/Digest.h"

#include <string>
#include <vector>

namespace cuint {

class Device;

/// The values are the letters in a KernelRecord.
enum class ByteKind : char {
  Data = 'd',
  /// Padding, or a field that the kernel cannot observe.
  Padding = 'x',
  Pointer = 'p',

  /// Anything, pointers included.
  Opaque = '?',
};

using ParameterLayout = std::vector<ByteKind>;

/// Reads KernelRecord::ParameterLayouts. An unknown layout comes back empty.
std::vector<ParameterLayout> parseLayouts(const char *Text);

struct Arguments {
  std::vector<Digest> Digests;
  /// Pointers that were left out of the digests.
  std::vector<uint64_t> HostPointers;
  /// Words that may point at host memory below 2^32.
  std::vector<uint64_t> LowPointers;
  /// Words that look like addresses, of which the driver knows nothing.
  std::vector<uint64_t> UnknownWords;
  /// A digest of where they point in managed or pinned memory, or zero.
  Digest InRegions;
  /// An argument points at memory that no checkpoint can hold.
  bool ReachesUnheld = false;
  /// Why the launch cannot be protected; empty if its arguments are no reason.
  std::string Obstacle;
};

/// Digests and classifies a launch's Values. Uses has the KernelUse bits.
Arguments examineArguments(const std::vector<ParameterLayout> &Layouts,
                           void *const *Values, unsigned Uses,
                           const Device &Gpu);

} // namespace cuint

#endif // CUINT_LAUNCH_ARGUMENTS_H
