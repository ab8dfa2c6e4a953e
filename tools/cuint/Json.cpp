#include "Json.h"

#include <array>
#include <charconv>
#include <cstdio>

namespace cuint::tool {
namespace {

/// The bytes of the character that Text begins with; 0 if it is no UTF-8.
size_t lengthOfFirst(std::string_view Text) {
  const auto Lead = static_cast<unsigned char>(Text[0]);
  if (Lead < 0x80)
    return 1;
  const size_t Length = Lead >= 0xf0 ? 4 : Lead >= 0xe0 ? 3 : 2;
  if (Lead < 0xc0 || Lead > 0xf4 || Text.size() < Length)
    return 0;
  uint32_t Code = Lead & (0x7fU >> Length);
  for (const char Next : Text.substr(1, Length - 1)) {
    if ((Next & 0xc0) != 0x80)
      return 0;
    Code = Code << 6 | (Next & 0x3f);
  }
  constexpr std::array<uint32_t, 3> Least{0x80, 0x800, 0x10000};
  return Code >= Least[Length - 2] && Code <= 0x10ffff &&
                 (Code < 0xd800 || Code > 0xdfff)
             ? Length
             : 0;
}

std::string asJson(std::string_view Text) {
  std::string Out = "\"";
  while (!Text.empty()) {
    const size_t Length = lengthOfFirst(Text);
    if (Length == 0) {
      Out += "\\ufffd";
    } else if (Length == 1 &&
               (Text[0] < ' ' || Text[0] == '"' || Text[0] == '\\')) {
      std::array<char, 16> Escape{};
      std::snprintf(Escape.data(), Escape.size(), "\\u%04x", Text[0]);
      Out += Escape.data();
    } else {
      Out += Text.substr(0, Length);
    }
    Text.remove_prefix(Length == 0 ? 1 : Length);
  }
  return Out + "\"";
}

} // namespace

JsonObject &JsonObject::add(const char *Name, const std::string &Encoded) {
  Members += (Members.empty() ? "" : ", ") + asJson(Name) + ": " + Encoded;
  return *this;
}

JsonObject &JsonObject::text(const char *Name, std::string_view Value) {
  return add(Name, asJson(Value));
}

JsonObject &JsonObject::textOrNull(const char *Name, std::string_view Value) {
  return add(Name, Value.empty() ? "null" : asJson(Value));
}

JsonObject &JsonObject::count(const char *Name, std::optional<uint64_t> Value) {
  return add(Name, Value ? std::to_string(*Value) : "null");
}

JsonObject &JsonObject::seconds(const char *Name, std::optional<double> Value) {
  return add(Name, Value ? std::to_string(*Value) : "null");
}

JsonObject &JsonObject::flag(const char *Name, bool Value) {
  return add(Name, Value ? "true" : "false");
}

JsonObject &JsonObject::list(const char *Name,
                             const std::vector<JsonObject> &Items) {
  std::string All;
  for (const JsonObject &Item : Items)
    All += (All.empty() ? "" : ", ") + Item.str();
  return add(Name, "[" + All + "]");
}

JsonObject &JsonObject::kernel(std::string_view Name, std::string_view Site) {
  const size_t Colon = Site.rfind(':');
  uint64_t Line = 0;
  const bool IsKnown =
      Colon != std::string_view::npos &&
      std::from_chars(Site.data() + Colon + 1, Site.data() + Site.size(), Line)
              .ec == std::errc();
  return text("name", Name)
      .textOrNull("file", IsKnown ? Site.substr(0, Colon) : "")
      .count("line", IsKnown ? std::optional(Line) : std::nullopt);
}

} // namespace cuint::tool
