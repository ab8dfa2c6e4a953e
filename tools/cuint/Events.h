// Reads what the runtime appends to the file in INTERRUPTIFY_REPORT.
#ifndef CUINT_TOOL_EVENTS_H
#define CUINT_TOOL_EVENTS_H

#include <cstdint>
#include <string>
#include <vector>

namespace cuint::tool {

enum class EventKind : uint8_t {
  Started,
  Opened,
  Working,
  Saved,
  Resumed,
  Restarted,
  Warning,
  Error,
  Stopped,
  Unsaved,
  Tail,
  /// A save has a mark beside its image.
  Marked
};

/// Times are in seconds, and moments are on the clock of now().
struct Event {
  EventKind Kind = EventKind::Started;
  double Time = 0;
  /// Of Saved and Resumed: the way of resuming, and the work that it spares.
  std::string Way;
  double Kept = 0;
  /// Of Tail: the work after the last mark, which no checkpoint could keep.
  double Unkept = 0;
  /// Of Saved.
  uint64_t Bytes = 0;
  std::string Text;
};

double now();

/// Follows a file that exists and is growing.
class EventReader {
public:
  explicit EventReader(std::string Path) : Path(std::move(Path)) {}

  /// Appends the events whose lines are complete. Unknown ones are skipped.
  void readInto(std::vector<Event> &Events);

private:
  std::string Path;
  /// The end of the last complete line.
  uint64_t Offset = 0;
};

} // namespace cuint::tool

#endif // CUINT_TOOL_EVENTS_H
