#include "interruptify/Analysis/Safepoints.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetOperations.h"

namespace interruptify {
namespace {

bool areAlike(const std::vector<Saved> &First,
              const std::vector<Saved> &Second) {
  return llvm::equal(First, Second, [](const Saved &A, const Saved &B) {
    return std::tie(A.What, A.Name, A.Offset) ==
           std::tie(B.What, B.Name, B.Offset);
  });
}

/// The length of strips or bursts is no matter.
bool areAlike(const Span &First, const Span &Second) {
  const auto Rest = [](const Span &Each) {
    const Strips Cut = Each.Cut.value_or(Strips());
    return std::make_tuple(Each.Is, Each.Begin, Each.End, Each.Number,
                           Each.Name, Each.State.Targets, Each.Stops,
                           Each.JoinsAt, Each.Body, Each.Unroll, Cut.Index,
                           Cut.Comparison, Cut.Bound, Cut.Step);
  };
  return Rest(First) == Rest(Second) &&
         areAlike(First.State.Early, Second.State.Early) &&
         areAlike(First.State.Late, Second.State.Late);
}

bool areAlike(const std::vector<Span> &First, const std::vector<Span> &Second) {
  return llvm::equal(First, Second, [](const Span &A, const Span &B) {
    return areAlike(A, B);
  });
}

bool areAlike(const std::map<Position, Callee> &First,
              const std::map<Position, Callee> &Second) {
  const auto Rest = [](const auto &Entry) {
    const auto &[Start, Each] = Entry;
    return std::tie(Start.Path, Start.Offset, Each.Nothing, Each.HasShared,
                    Each.Part.FirstByte, Each.Part.FirstPointer, Each.Part.Mark,
                    Each.Part.Number);
  };
  return llvm::equal(First, Second, [&](const auto &A, const auto &B) {
    return Rest(A) == Rest(B) && areAlike(A.second.Spans, B.second.Spans);
  });
}

} // namespace

void dropCallees(Safepoints &Stops, const std::set<Position> &Gone,
                 const std::string &Reason) {
  if (llvm::none_of(Gone, [&](const Position &Each) {
        return Stops.Callees.count(Each) != 0;
      }))
    return;
  std::set<Position> Needed;
  for (const auto &[Symbol, Shape] : llvm::make_early_inc_range(Stops.Frames))
    if (llvm::set_intersects(Shape.Callees, Gone))
      Stops.Frames.erase(std::string(Symbol));
    else
      Needed.insert(Shape.Callees.begin(), Shape.Callees.end());
  for (const auto &[Start, Each] : llvm::make_early_inc_range(Stops.Callees))
    if (Needed.count(Start) == 0) {
      Stops.Count -= Each.Loops;
      Stops.Callees.erase(Position(Start));
    }
  Stops.Misses.insert(Stops.Misses.begin(), {Reason, {}});
  if (Stops.Frames.empty())
    Stops = noSafepoints(Reason);
}

void merge(const std::optional<Safepoints> &From,
           std::optional<Safepoints> &Into) {
  if (!From || (Into && Into->Count == 0))
    return;
  if (!Into || From->Count == 0) {
    Into = From;
    return;
  }
  if (From->PointerWords != Into->PointerWords ||
      (From->Shared == 0) != (Into->Shared == 0) ||
      From->FirstByte != Into->FirstByte ||
      !areAlike(From->Spans, Into->Spans) ||
      !areAlike(From->Callees, Into->Callees) ||
      (!From->Callees.empty() &&
       !llvm::equal(llvm::make_first_range(From->Frames),
                    llvm::make_first_range(Into->Frames)))) {
    Into = noSafepoints("its loops need other edits for each architecture or "
                        "file that it is built for");
    return;
  }
  Into->Shared = std::max(Into->Shared, From->Shared);
  for (auto [Other, Own] : llvm::zip(From->Spans, Into->Spans))
    if (Own.Cut && Other.Cut)
      Own.Cut->Trips = std::min(Own.Cut->Trips, Other.Cut->Trips);
  for (const auto &[Symbol, Shape] : From->Frames) {
    FrameShape &Own = Into->Frames.try_emplace(Symbol, Shape).first->second;
    Own.Bytes = std::max(Own.Bytes, Shape.Bytes);
    Own.Hashes.insert(Shape.Hashes.begin(), Shape.Hashes.end());
    Own.Callees.insert(Shape.Callees.begin(), Shape.Callees.end());
  }
  for (const auto &[Selector, Limit] : From->Limits) {
    unsigned &Own = Into->Limits.try_emplace(Selector, Limit).first->second;
    Own = Into->Bounds ? std::max(Own, Limit) : std::min(Own, Limit);
  }
}

} // namespace interruptify
