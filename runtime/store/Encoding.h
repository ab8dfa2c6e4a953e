// Reads numbers of 64 bits, as manifests and descriptions in format 6 have
// them.
#ifndef CUINT_STORE_ENCODING_H
#define CUINT_STORE_ENCODING_H

#include "support/Digest.h"
#include "support/Log.h"

#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuint {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
              "the format is little-endian");

/// Such a value is stored as a number.
template <typename T>
constexpr bool IsCode = std::is_enum_v<T> || std::is_same_v<T, bool>;

/// Throws Failure rather than read past the end, and never allocates by a
/// length that it has not checked.
class Decoder {
public:
  explicit Decoder(std::string_view Bytes) : Rest(Bytes) {}

  void read(void *Into, size_t Size) {
    std::memcpy(Into, take(Size).data(), Size);
  }
  template <typename T> void field(T &Value) {
    Value = static_cast<T>(number());
  }
  void field(Digest &Value) { read(&Value, sizeof Value); }
  void field(std::string &Text) { Text = take(number()); }
  template <typename T, typename Each>
  void list(std::vector<T> &Items, Each Describe) {
    for (uint64_t Left = number(); Left > 0; --Left)
      Describe(Items.emplace_back());
  }
  uint64_t number() {
    uint64_t Value = 0;
    read(&Value, sizeof Value);
    return Value;
  }
  void finish() const {
    if (!Rest.empty())
      throw Failure("the manifest has surplus bytes");
  }

private:
  std::string_view take(uint64_t Size) {
    if (Size > Rest.size())
      throw Failure("the manifest is cut short");
    const std::string_view Front = Rest.substr(0, Size);
    Rest.remove_prefix(Size);
    return Front;
  }

  std::string_view Rest;
};

} // namespace cuint

#endif // CUINT_STORE_ENCODING_H
