#include "launch/QueueThrottle.h"

#include "support/Algorithms.h"

#include <algorithm>

namespace cuint {
namespace {

constexpr unsigned MaxBatchSize = 128;
/// One batch runs while the other waits, so the GPU is never left idle.
constexpr size_t MaxBatches = 2;

} // namespace

void QueueThrottle::queued(CUstream Stream, Duration Expected) {
  if (!isAmong(Stream, Streams))
    Streams.push_back(Stream);
  Load += Expected;
  if ((++Calls >= BatchSize || Load >= BatchTime) &&
      Batches.size() < MaxBatches)
    closeBatch();
}

void QueueThrottle::closeBatch() {
  std::vector<End> &Ends = Batches.emplace_back();
  for (CUstream Stream : Streams) {
    const ContextScope Scope(contextOf(Stream));
    Ends.push_back({Stream, recordEvent(Stream)});
  }
  // Once the queue is full, batches close at the rate at which they run.
  const Clock::time_point Now = Clock::now();
  if (Now - BatchStart > BatchTime)
    BatchSize = std::max<unsigned>(1, Calls * BatchTime / (Now - BatchStart));
  else if (Batches.size() == MaxBatches && Now - BatchStart < BatchTime / 4)
    BatchSize = std::min(MaxBatchSize, BatchSize + BatchSize / 2 + 1);
  BatchStart = Now;
  Calls = 0;
  Load = {};
  Streams.clear();
}

bool QueueThrottle::isAhead(bool MayBeBlocked) {
  if (Batches.size() < MaxBatches)
    return false;
  std::vector<End> &Oldest = Batches.front();
  while (!Oldest.empty() && !isPending(Oldest.back().Event.get()))
    Oldest.pop_back();
  if (Oldest.empty()) {
    Batches.pop_front();
    return false;
  }
  IsBlocked |=
      MayBeBlocked && Clock::now() - BatchStart > std::chrono::seconds(2);
  return !MayBeBlocked || !IsBlocked;
}

bool QueueThrottle::isIdleBut(CUstream Stream) const {
  for (const std::vector<End> &Batch : Batches)
    for (const End &Each : Batch)
      if (Each.Stream != Stream && isPending(Each.Event.get()))
        return false;
  return allOf(Streams, [&](CUstream Other) {
    return Other == Stream || driver().StreamQuery(Other) == CUDA_SUCCESS;
  });
}

void QueueThrottle::forget(CUstream Stream) {
  eraseIf(Streams, [&](CUstream Each) { return Each == Stream; });
}

} // namespace cuint
