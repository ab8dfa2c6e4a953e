// Writes JSON on one line.
#ifndef CUINT_TOOL_JSON_H
#define CUINT_TOOL_JSON_H

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cuint::tool {

class JsonObject {
public:
  /// Bytes that are not UTF-8 become U+FFFD.
  JsonObject &text(const char *Name, std::string_view Value);
  /// The same, but an empty one is null.
  JsonObject &textOrNull(const char *Name, std::string_view Value);
  JsonObject &count(const char *Name, std::optional<uint64_t> Value);
  JsonObject &seconds(const char *Name, std::optional<double> Value);
  JsonObject &flag(const char *Name, bool Value);
  JsonObject &list(const char *Name, const std::vector<JsonObject> &Items);
  /// Adds "name", "file" and "line". Site is "file:line", or has neither.
  JsonObject &kernel(std::string_view Name, std::string_view Site);

  std::string str() const { return "{" + Members + "}"; }

private:
  JsonObject &add(const char *Name, const std::string &Encoded);

  std::string Members;
};

} // namespace cuint::tool

#endif // CUINT_TOOL_JSON_H
