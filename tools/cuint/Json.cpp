#include "Json.h"

#include <charconv>

namespace cuint::tool {

Json kernelAsJson(const std::string &Name, const std::string &Site,
                  const Json &Others) {
  Json Kernel{{"name", Name}, {"file", nullptr}, {"line", nullptr}};
  const size_t Colon = Site.rfind(':');
  if (uint64_t Line = 0;
      Colon != std::string::npos &&
      std::from_chars(&Site[Colon + 1], Site.data() + Site.size(), Line).ec ==
          std::errc()) {
    Kernel["file"] = nullIfEmpty(Site.substr(0, Colon));
    Kernel["line"] = Line;
  }
  Kernel.update(Others);
  return Kernel;
}

// Scripts may search the output for '"state": "running"', but the library's
// compact form has no spaces. So this joins the lines of its indented form.
std::string oneLine(const Json &Value) {
  std::string Line;
  for (const char Letter :
       Value.dump(0, ' ', false, Json::error_handler_t::replace))
    if (Letter != '\n')
      Line += Letter;
    else if (Line.back() == ',')
      Line += ' ';
  return Line;
}

} // namespace cuint::tool
