#include "device/StreamPool.h"

#include "support/Algorithms.h"

#include <algorithm>
#include <utility>

namespace cuint {

bool StreamPool::free(uint64_t Address, CUstream Stream) {
  const auto Found = InUse.find(Address);
  if (Found == InUse.end())
    return false;
  const ContextScope Scope(contextOf(Stream));
  Waiting.push_back({Address, Found->second, Stream, recordEvent(Stream)});
  InUse.erase(Found);
  return true;
}

bool StreamPool::isFreed(uint64_t Address) const {
  return anyOf(Waiting,
               [&](const Freed &Each) { return Each.Address == Address; });
}

uint64_t StreamPool::reuse(uint64_t Size, CUstream Stream) {
  const auto Found =
      std::find_if(Waiting.begin(), Waiting.end(), [&](const Freed &Each) {
        return Each.Size == Size && Each.Stream == Stream;
      });
  if (Found == Waiting.end())
    return 0;
  const uint64_t Address = Found->Address;
  Waiting.erase(Found);
  add(Address, Size);
  return Address;
}

void StreamPool::forget(CUstream Stream) {
  for (Freed &Each : Waiting)
    if (Each.Stream == Stream)
      Each.Stream = nullptr;
}

bool StreamPool::holdsTooMuch() const {
  uint64_t Bytes = 0;
  for (const Freed &Each : Waiting)
    Bytes += Each.Size;
  return Waiting.size() > 64 || Bytes > 64 << 20;
}

std::vector<StreamPool::Freed> StreamPool::takeFreed() {
  return std::exchange(Waiting, {});
}

} // namespace cuint
