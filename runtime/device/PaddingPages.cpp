#include "device/PaddingPages.h"

#include "support/Log.h"

namespace cuint {

PaddingPages::~PaddingPages() {
  uncover(0, UINT64_MAX);
  if (Zeros != 0)
    Api.MemRelease(Zeros);
}

void PaddingPages::cover(uint64_t Page) {
  if (Covered.count(Page) != 0)
    return;
  const auto Allow = [&](CUmemAccess_flags Flags) {
    const CUmemAccessDesc Access{Properties.location, Flags};
    check(Api.MemSetAccess(Page, PageSize, &Access, 1), "open a padding page");
  };
  try {
    if (Zeros == 0)
      check(Api.MemCreate(&Zeros, PageSize, &Properties, 0),
            "allocate a padding page");
    check(Api.MemMap(Page, PageSize, 0, Zeros, 0), "map a padding page");
    Covered.insert(Page);
    if (!IsCleared) {
      Allow(CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
      Side.zeroByCopying(Page, PageSize);
      IsCleared = true;
    }
    Allow(CU_MEM_ACCESS_FLAGS_PROT_READ);
  } catch (const Failure &Error) {
    uncover(Page, PageSize);
    debug(Error.what());
  }
}

void PaddingPages::uncover(uint64_t Start, uint64_t Size) {
  for (auto Next = Covered.lower_bound(Start);
       Next != Covered.end() && *Next - Start < Size;
       Next = Covered.erase(Next))
    Api.MemUnmap(*Next, PageSize);
}

} // namespace cuint
