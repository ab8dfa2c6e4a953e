// XXH3-128 of host data. The values are part of the checkpoint format.
#ifndef CUINT_SUPPORT_DIGEST_H
#define CUINT_SUPPORT_DIGEST_H

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace cuint {

struct Digest {
  uint64_t Low = 0;
  uint64_t High = 0;
};

inline bool operator==(const Digest &A, const Digest &B) {
  return A.Low == B.Low && A.High == B.High;
}
inline bool operator!=(const Digest &A, const Digest &B) { return !(A == B); }

Digest digestOf(const void *Data, size_t Size);
inline Digest digestOf(std::string_view Text) {
  return digestOf(Text.data(), Text.size());
}

/// Extends a running digest. The order of the values matters.
Digest chain(const Digest &SoFar, const Digest &Next);

template <typename T> Digest digestOfValue(const T &Value) {
  static_assert(std::has_unique_object_representations_v<T>, "has padding");
  return digestOf(&Value, sizeof Value);
}

/// Returns the digest of a few numbers, in order.
template <typename... Numbers> Digest digestOfAll(Numbers... Each) {
  return digestOfValue(
      std::array<uint64_t, sizeof...(Each)>{static_cast<uint64_t>(Each)...});
}

} // namespace cuint

#endif // CUINT_SUPPORT_DIGEST_H
