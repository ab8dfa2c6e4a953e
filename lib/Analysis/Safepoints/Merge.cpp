#include "interruptify/Analysis/Safepoints.h"

#include "llvm/ADT/STLExtras.h"

namespace interruptify {
namespace {

bool areAlike(const std::vector<Saved> &First,
              const std::vector<Saved> &Second) {
  return llvm::equal(First, Second, [](const Saved &A, const Saved &B) {
    return std::tie(A.What, A.Name, A.Offset) ==
           std::tie(B.What, B.Name, B.Offset);
  });
}

/// The length of strips is no matter.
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

} // namespace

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
      !llvm::equal(From->Spans, Into->Spans, [](const Span &A, const Span &B) {
        return areAlike(A, B);
      })) {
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
  }
  for (const auto &[Selector, Limit] : From->Limits) {
    unsigned &Own = Into->Limits.try_emplace(Selector, Limit).first->second;
    Own = Into->Bounds ? std::max(Own, Limit) : std::min(Own, Limit);
  }
}

} // namespace interruptify
