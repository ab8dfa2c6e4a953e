// Where one kernel can stop inside its loops, as plain data. safepoint.cuh
// explains the terms.
#ifndef INTERRUPTIFY_ANALYSIS_SAFEPOINTS_H
#define INTERRUPTIFY_ANALYSIS_SAFEPOINTS_H

#include "interruptify/Analysis/Finding.h"

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <tuple>

namespace interruptify {

/// A byte in a file, which is known by its real path.
struct Position {
  std::string Path;
  unsigned Offset = 0;
};

inline bool operator<(const Position &A, const Position &B) {
  return std::tie(A.Path, A.Offset) < std::tie(B.Path, B.Offset);
}

/// One thing in a thread's frame.
struct Saved {
  enum Part : uint8_t { Bytes, Pointer, Address };
  Part What = Bytes;
  /// A variable, or a field of one.
  std::string Name;
  /// Of the pointer within it.
  unsigned Offset = 0;
};

/// What a thread saves at one position.
struct SavedState {
  /// The variables that its pointers may lead to.
  std::vector<std::string> Targets;
  /// Restored before the loop, and at its first test.
  std::vector<Saved> Early;
  std::vector<Saved> Late;
};

/// A counted loop, cut so that the test is between strips.
struct Strips {
  /// These are source text.
  std::string Index;
  std::string Comparison;
  std::string Bound;
  std::string Step;
  /// 0 if the clock decides.
  unsigned Trips = 0;
};

/// A loop with quick trips and no count of its own. It is given one, so that
/// the test is between bursts of trips.
struct Bursts {
  unsigned Trips = 0;
  unsigned Unroll = 1;
  /// The ends of its condition, or 0 if it has none.
  unsigned ConditionBegin = 0;
  unsigned ConditionEnd = 0;
};

/// How a block's threads stop.
enum class Stopping : uint8_t { Alone, Joined, Together };

/// A stretch of the kernel's text that gets code at its ends.
struct Span {
  enum Role : uint8_t {
    /// Statements that only a thread heading for Number or less runs.
    Guard,
    /// The same, with the join of position Number at the end.
    Join,
    /// A condition whose first arm ends with position Number.
    Branch,
    /// An expression whose value is not used.
    Effect,
    /// Initialisers of the variable Name: `auto v = e`, `T v = e`, `T v = {}`,
    /// `T v()`, `T v`, and `T &v = e`, whose pointer has the given Number.
    Value,
    Conversion,
    List,
    Construction,
    Default,
    Binding,
    /// The loop of position Number, from the start of its condition.
    For,
    Forever,
    While,
    /// From the start of its body.
    Do,
    /// From before a header that is in a macro. Body is after that.
    MacroLoop,
    /// A statement with the call of position Number: one that is only the call,
    /// one that has more, a declaration, and a declaration that a BareJoin
    /// wraps.
    Call,
    AroundCall,
    Declaration,
    JoinedDeclaration,
    /// A Join whose statements are not passed over.
    BareJoin,
    /// The call itself, in an AroundCall and in a declaration.
    Result,
    NoResult,
    CallValue,
  };

  Role Is = Guard;
  unsigned Begin = 0;
  unsigned End = 0;
  unsigned Number = 0;
  std::string Name{};
  SavedState State{};

  Stopping Stops = Stopping::Alone;
  unsigned JoinsAt = 0;
  unsigned Body = 0;
  std::optional<Strips> Cut{};
  std::optional<Bursts> Grouping{};
  /// The argument of its #pragma unroll.
  std::optional<std::string> Unroll{};
};

/// One function's part of a frame. cuint::Frames explains the fields.
struct FramePart {
  unsigned FirstByte = 0;
  unsigned FirstPointer = 0;
  unsigned Mark = 0;
  unsigned Number = 0;
};

/// A function in which a kernel can stop.
struct Callee {
  /// The type of what it returns for a thread that has stopped.
  std::string Nothing;
  bool HasShared = false;
  FramePart Part;
  unsigned Loops = 0;
  std::vector<Span> Spans;
};

/// The frames of one instance of a kernel.
struct FrameShape {
  unsigned Bytes = 0;
  /// One for each distinct reading.
  std::set<uint64_t> Hashes;
  /// A constant expression that holds in this instance, and in few others.
  std::string Selector;
  /// The callees whose edits it needs.
  std::set<Position> Callees{};
};

/// Why a loop, or the whole kernel, has no safepoint.
struct Miss {
  /// A clause that starts with "it" or "its".
  std::string Reason;
  /// The line is 0 if there is no one place.
  Location Where;
};

/// The user's __launch_bounds__, beside which __maxnreg__ is not allowed.
struct LaunchBounds {
  /// The end of its only argument; 0 if no second one can be added.
  unsigned End = 0;
};

struct Safepoints {
  /// With those of its callees.
  unsigned Count = 0;
  /// Outer ones first, and otherwise in the order of the text. They are in the
  /// file of the kernel's opening brace.
  std::vector<Span> Spans;
  /// A cuint::SharedLayout.
  unsigned Shared = 0;
  unsigned PointerWords = 0;
  /// By mangled name. With callees, some instances may have none.
  std::map<std::string, FrameShape> Frames;
  /// By the position after their opening braces.
  std::map<Position, Callee> Callees;
  /// Where its own bytes begin in a frame, if it has callees.
  unsigned FirstByte = 0;
  std::vector<Miss> Misses;

  /// Where an attribute can go; 0 if nowhere.
  unsigned Head = 0;
  std::optional<LaunchBounds> Bounds;
  /// Its registers or, with Bounds, its blocks on one multiprocessor, by the
  /// constant expression under which they hold. Empty if it needs no limit.
  std::map<std::string, unsigned> Limits;
};

inline Safepoints noSafepoints(std::string Reason, Location Where = {}) {
  Safepoints None;
  None.Misses.push_back({std::move(Reason), std::move(Where)});
  return None;
}

/// Takes the frames from the instances that need one of those callees.
void dropCallees(Safepoints &Stops, const std::set<Position> &Gone,
                 const std::string &Reason);

/// For two readings of one kernel, which must agree on every edit.
void merge(const std::optional<Safepoints> &From,
           std::optional<Safepoints> &Into);

} // namespace interruptify

#endif // INTERRUPTIFY_ANALYSIS_SAFEPOINTS_H
