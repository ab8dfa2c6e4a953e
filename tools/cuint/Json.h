// The JSON that 'cuint' prints.
#ifndef CUINT_TOOL_JSON_H
#define CUINT_TOOL_JSON_H

#include <nlohmann/json.hpp>
#include <optional>

namespace cuint::tool {

/// A JSON value whose fields keep the order in which they were added.
using Json = nlohmann::ordered_json;

template <typename T> Json orNull(const std::optional<T> &Value) {
  return Value ? Json(*Value) : Json();
}

inline Json nullIfEmpty(const std::string &Text) {
  return Text.empty() ? Json() : Json(Text);
}

/// Returns a kernel's "name", "file" and "line", followed by the fields of
/// Others. The file and the line are null unless Site is "file:line".
Json kernelAsJson(const std::string &Name, const std::string &Site,
                  const Json &Others);

/// Prints Value on one line. Bytes that are not UTF-8 become U+FFFD.
std::string oneLine(const Json &Value);

} // namespace cuint::tool

#endif // CUINT_TOOL_JSON_H
