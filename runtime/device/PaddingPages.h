// Kernels often read a little outside an array, and then discard what they have
// read. cudaMalloc's memory usually has neighbours, so that goes unnoticed.
// Here, one read-only page of zeros is mapped beside each stretch of the arena
// to the same effect.
#ifndef CUINT_DEVICE_PADDINGPAGES_H
#define CUINT_DEVICE_PADDINGPAGES_H

#include "cuda/Driver.h"

#include <set>

namespace cuint {

/// The driver maps memory in pages of this size.
constexpr uint64_t PageSize = 2 << 20;

/// No member fails, since a correct program runs without padding too.
class PaddingPages {
public:
  PaddingPages(const CUmemAllocationProp &Kind, const SideStream &Stream)
      : Properties(Kind), Side(Stream) {}
  PaddingPages(const PaddingPages &) = delete;
  ~PaddingPages();

  /// Maps zeros at Page, which is reserved and has no memory of the program's.
  void cover(uint64_t Page);
  /// Unmaps the padding in a range that is needed for something else.
  void uncover(uint64_t Start, uint64_t Size);

private:
  const CUmemAllocationProp &Properties;
  const SideStream &Side;
  const Driver &Api = driver();
  CUmemGenericAllocationHandle Zeros = 0;
  bool IsCleared = false;
  std::set<uint64_t> Covered;
};

} // namespace cuint

#endif // CUINT_DEVICE_PADDINGPAGES_H
