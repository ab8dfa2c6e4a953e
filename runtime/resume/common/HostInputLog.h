// The journal's tape of what a program reads between its GPU calls, as often as
// it likes: clocks, random numbers, and whether work is done. Each source has
// its own order between two calls, so that one more reading shifts nothing
// else.
#ifndef CUINT_RESUME_COMMON_HOSTINPUTLOG_H
#define CUINT_RESUME_COMMON_HOSTINPUTLOG_H

#include "store/Journal.h"

#include <optional>
#include <utility>

namespace cuint {

/// What a reading is of. Below UserTime, it is the clock of that clockid_t.
enum Source : uint8_t {
  UserTime = 12,
  SystemTime = 13,
  Ticks = 14,
  ClockCount = 15,
  RandomDevice = 15,
  Readiness = 16,
  /// The program has asked to be stopped.
  OwnStop = 17,
  /// Which rank or request an MPI call has chosen, and when; see
  /// MessageOrderLog.cpp.
  Match = 18,
  SourceCount = 19,
};

/// Readings that rise evenly, or repeat.
struct Run {
  uint64_t Next = 0;
  uint64_t Stride = 0;
  uint64_t Count = 0;
};

class HostInputLogWriter {
public:
  explicit HostInputLogWriter(Journal &Destination) : Out(Destination) {}

  void add(Source Which, uint64_t Value);
  /// Puts all readings so far on the tape.
  void flush();
  /// Notes that the readings from now on follow that many GPU calls.
  void advance(uint64_t Calls);

private:
  void write(Source Which);

  Journal &Out;
  uint64_t Gap = 0;
  bool GapIsMarked = false;
  /// A bit for each source whose run is unfinished (Open), and for each that
  /// has a run on the tape in this gap (Written).
  uint32_t Open = 0;
  uint32_t Written = 0;
  std::array<Run, SourceCount> Runs{};
  std::array<uint64_t, SourceCount> Starts{};
};

/// Reads the tape of readings. Members throw Failure if it is damaged.
class HostInputLogReader {
public:
  explicit HostInputLogReader(const Generation &From)
      : In(From, Tape::Readings) {}
  explicit HostInputLogReader(std::string Bytes) : In(std::move(Bytes)) {}

  /// Drops what is left, and takes up the readings that followed that many
  /// calls.
  void advance(uint64_t Calls);
  /// Returns nothing if the recorded run read no more before its next GPU call.
  std::optional<uint64_t> next(Source Which);
  /// True once after a query that found work not done, if another follows it.
  bool takePoll() { return std::exchange(Polling, false); }

private:
  struct Queue {
    std::vector<Run> Runs;
    size_t Front = 0;
  };

  TapeReader In;
  /// The number of GPU calls before the tape's next run.
  uint64_t Gap = 0;
  bool Loaded = false;
  bool Polling = false;
  std::array<uint64_t, SourceCount> Starts{};
  std::array<Queue, SourceCount> Queues;
};

} // namespace cuint

#endif // CUINT_RESUME_COMMON_HOSTINPUTLOG_H
