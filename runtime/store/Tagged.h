// Writes and reads structs with tagged fields. docs/internals.md has the bytes.
#ifndef CUINT_STORE_TAGGED_H
#define CUINT_STORE_TAGGED_H

#include "store/Encoding.h"
#include "store/Journal.h"

#include <optional>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

namespace cuint {

/// Lists the fields of a struct that are stored. A field's tag is its place in
/// the list, counted from 1. So a new field goes at the end, and needs no new
/// version: a reader gives the fields that it does not find their defaults.
/// A number that is 0 is not written, so that must be its default.
#define CUINT_STORED(...)                                                      \
  auto stored() { return std::tie(__VA_ARGS__); }                              \
  auto stored() const { return std::tie(__VA_ARGS__); }

/// Calls Visit with the tag and the value of each stored field of Whole.
template <typename T, typename Callable>
void forEachField(T &Whole, Callable Visit) {
  uint64_t Tag = 0;
  if constexpr (!std::is_empty_v<T>)
    std::apply([&](auto &...Field) { (Visit(++Tag, Field), ...); },
               Whole.stored());
}

template <typename T, template <typename...> typename Kind>
constexpr bool IsInstanceOf = false;
template <template <typename...> typename Kind, typename... Types>
constexpr bool IsInstanceOf<Kind<Types...>, Kind> = true;

template <typename T>
constexpr bool IsNumber = IsCode<T> || std::is_integral_v<T>;
template <typename T>
constexpr bool IsList =
    IsInstanceOf<T, std::vector> || std::is_same_v<T, std::string>;

template <typename T> bool isLeftOut(const T &Value) {
  if constexpr (IsNumber<T>)
    return static_cast<uint64_t>(Value) == 0;
  else if constexpr (std::is_same_v<T, Digest>)
    return Value == T{};
  else if constexpr (IsList<T>)
    return Value.empty();
  else if constexpr (IsInstanceOf<T, std::optional>)
    return !Value;
  return false;
}

template <typename T> void writeTagged(std::string &Out, const T &Value) {
  if constexpr (std::is_same_v<T, char> || std::is_same_v<T, Digest>) {
    Out.append(reinterpret_cast<const char *>(&Value), sizeof Value);
  } else if constexpr (IsNumber<T>) {
    std::array<char, MaxNumberSize> Bytes{};
    Out.append(Bytes.data(),
               putNumber(Bytes.data(), static_cast<uint64_t>(Value)));
  } else if constexpr (IsList<T>) {
    writeTagged(Out, Value.size());
    for (const auto &Item : Value)
      writeTagged(Out, Item);
  } else if constexpr (IsInstanceOf<T, std::optional>) {
    if (Value)
      writeTagged(Out, *Value);
  } else if constexpr (IsInstanceOf<T, std::variant>) {
    writeTagged(Out, Value.index());
    std::visit([&](const auto &Held) { writeTagged(Out, Held); }, Value);
  } else {
    forEachField(Value, [&](uint64_t Tag, const auto &Field) {
      if (isLeftOut(Field))
        return;
      writeTagged(Out, Tag);
      writeTagged(Out, Field);
    });
    writeTagged(Out, 0);
  }
}

// What a later release has added may be needed for a right result, so it is
// never skipped.
[[noreturn]] inline void rejectUnknownField() {
  throw UnknownFormat("it has a field that this program does not know; "
                      "rebuild with the cuda-interruptify that wrote it");
}

template <typename T> void readTagged(TapeReader &In, T &Value);

template <size_t Index = 0, typename Variant>
void readAlternative(TapeReader &In, uint64_t Wanted, Variant &Value) {
  if constexpr (Index == std::variant_size_v<Variant>)
    rejectUnknownField();
  else if (Index == Wanted)
    readTagged(In, Value.template emplace<Index>());
  else
    readAlternative<Index + 1>(In, Wanted, Value);
}

template <typename T> void readTagged(TapeReader &In, T &Value) {
  if constexpr (std::is_same_v<T, char> || std::is_same_v<T, Digest>) {
    In.read(&Value, sizeof Value);
  } else if constexpr (IsNumber<T>) {
    Value = static_cast<T>(In.number());
  } else if constexpr (IsList<T>) {
    for (uint64_t Left = In.number(); Left != 0; --Left) {
      Value.push_back({});
      readTagged(In, Value.back());
    }
  } else if constexpr (IsInstanceOf<T, std::optional>) {
    readTagged(In, Value.emplace());
  } else if constexpr (IsInstanceOf<T, std::variant>) {
    readAlternative(In, In.number(), Value);
  } else {
    uint64_t Next = In.number();
    forEachField(Value, [&](uint64_t Tag, auto &Field) {
      if (Tag != Next)
        return;
      readTagged(In, Field);
      Next = In.number();
    });
    if (Next != 0)
      rejectUnknownField();
  }
}

} // namespace cuint

#endif // CUINT_STORE_TAGGED_H
