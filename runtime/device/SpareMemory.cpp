#include "device/SpareMemory.h"

#include "support/Log.h"
#include "support/Trace.h"

namespace cuint {

SpareMemory::SpareMemory(const Arena &Home, uint64_t Limit)
    : MostBorrowed(Limit), Properties(Home.properties()) {
  Properties.allocFlags = {};
  Addresses.give(Home.spareRange().Start, Home.spareRange().Size);
}

uint64_t SpareMemory::unreserved() const {
  size_t Free = 0;
  size_t Total = 0;
  if (driver().MemGetInfo(&Free, &Total) != CUDA_SUCCESS)
    return 0;
  return Free - std::min(Free, Total / 32);
}

uint64_t SpareMemory::available() const {
  return std::min(unreserved(), MostBorrowed - Borrowed) / PageSize * PageSize;
}

SpareMemory::ScratchLease SpareMemory::borrow(uint64_t Size) {
  const Traced Scope("borrow memory");
  Size = roundUp(Size, PageSize);
  const std::lock_guard<std::mutex> Held(Lock);
  const std::optional<uint64_t> Start =
      Size != 0 && Size <= available() ? Addresses.take(Size) : std::nullopt;
  if (!Start)
    return nullptr;
  const CUmemAccessDesc Access{Properties.location,
                               CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  if (!bestEffort(
          [&] { mapNewMemory({*Start, Size}, Properties, {Access}, [] {}); })) {
    Addresses.give(*Start, Size);
    return nullptr;
  }
  Borrowed += Size;
  return {new Range{*Start, Size}, [this](const Range *Bytes) {
            endLease(*Bytes);
            delete Bytes;
          }};
}

void SpareMemory::endLease(const Range &Bytes) {
  const ContextScope Scope(Context);
  const std::lock_guard<std::mutex> Held(Lock);
  driver().MemUnmap(Bytes.Start, Bytes.Size);
  Addresses.give(Bytes.Start, Bytes.Size);
  Borrowed -= Bytes.Size;
}

uint64_t SpareMemory::borrowedDuring(const std::function<void()> &Action) {
  const std::lock_guard<std::mutex> Held(Lock);
  Action();
  return Borrowed;
}

} // namespace cuint
