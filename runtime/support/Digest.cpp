#include "support/Digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace cuint {

Digest digestOf(const void *Data, size_t Size) {
  const XXH128_hash_t Hash = XXH3_128bits(Data, Size);
  return {Hash.low64, Hash.high64};
}

Digest chain(const Digest &SoFar, const Digest &Next) {
  return digestOfValue(std::array<Digest, 2>{SoFar, Next});
}

} // namespace cuint
