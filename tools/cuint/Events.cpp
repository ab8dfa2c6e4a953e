#include "Events.h"

#include <algorithm>
#include <array>
#include <ctime>
#include <fstream>
#include <optional>
#include <sstream>
#include <utility>

namespace cuint::tool {
namespace {

constexpr double Nanosecond = 1e-9;

// In the order of EventKind.
constexpr std::array EventNames{"started", "opened",    "working", "saved",
                                "resumed", "restarted", "warning", "error",
                                "stopped", "unsaved",   "tail",    "marked"};

std::optional<Event> parseEvent(const std::string &Line) {
  std::istringstream Fields(Line);
  Event Parsed;
  uint64_t Process = 0;
  std::string Name;
  Fields >> Parsed.Time >> Process >> Name;
  const auto *Known = std::find(EventNames.begin(), EventNames.end(), Name);
  if (Known == EventNames.end())
    return std::nullopt;
  Parsed.Kind = static_cast<EventKind>(Known - EventNames.begin());
  if (Parsed.Kind == EventKind::Saved || Parsed.Kind == EventKind::Resumed)
    Fields >> Parsed.Way >> Parsed.Kept;
  if (Parsed.Kind == EventKind::Saved)
    Fields >> Parsed.Bytes;
  if (Parsed.Kind == EventKind::Tail)
    Fields >> Parsed.Unkept;
  if (!Fields)
    return std::nullopt;
  std::getline(Fields >> std::ws, Parsed.Text);
  Parsed.Time *= Nanosecond;
  Parsed.Kept *= Nanosecond;
  Parsed.Unkept *= Nanosecond;
  return Parsed;
}

} // namespace

double now() {
  timespec Time{};
  clock_gettime(CLOCK_MONOTONIC, &Time);
  return Time.tv_sec + Time.tv_nsec * Nanosecond;
}

void EventReader::readInto(std::vector<Event> &Events) {
  // The file is closed in between, so that no job inherits it.
  std::ifstream File(Path);
  File.seekg(static_cast<std::streamoff>(Offset));
  for (std::string Line; std::getline(File, Line) && !File.eof();) {
    Offset += Line.size() + 1;
    if (std::optional<Event> Parsed = parseEvent(Line))
      Events.push_back(std::move(*Parsed));
  }
}

} // namespace cuint::tool
