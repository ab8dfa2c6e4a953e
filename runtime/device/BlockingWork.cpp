#include "device/BlockingWork.h"

#include <algorithm>
#include <thread>

namespace cuint {

void BlockingWork::add(CUstream Stream, const void *Source, bool IsKernel) {
  Outstanding &Work = ByStream[Stream];
  if (!Work.Finished)
    Work.Finished = createEvent();
  Work.Sources.insert(Source);
  Work.HasKernel =
      IsKernel || (Work.HasKernel && isPending(Work.Finished.get()));
  check(driver().EventRecord(Work.Finished.get(), Stream), "record an event");
}

BlockingWork::Census BlockingWork::count(CUstream Here) const {
  Census Sum;
  for (const auto &[Stream, Work] : ByStream) {
    if (!isPending(Work.Finished.get()))
      continue;
    ++Sum.Streams;
    Sum.HasKernel |= Work.HasKernel;
    Sum.HasKernelElsewhere |= Work.HasKernel && Stream != Here;
  }
  return Sum;
}

bool BlockingWork::anyOutstanding() {
  while (!ByStream.empty() &&
         !isPending(ByStream.begin()->second.Finished.get()))
    ByStream.erase(ByStream.begin());
  return !ByStream.empty();
}

void BlockingWork::forget(CUstream Stream) {
  if (auto Entry = ByStream.extract(Stream)) {
    Entry.key() = Entry.mapped().Finished.get();
    ByStream.insert(std::move(Entry));
  }
}

bool BlockingWork::settle() {
  const Clock::time_point Deadline = Clock::now() + std::chrono::seconds(2);
  while (anyOutstanding()) {
    const Outstanding &Work = ByStream.begin()->second;
    if (Clock::now() > Deadline)
      KnownToWait.insert(Work.Sources.begin(), Work.Sources.end());
    if (std::includes(KnownToWait.begin(), KnownToWait.end(),
                      Work.Sources.begin(), Work.Sources.end()))
      return false;
    std::this_thread::yield();
  }
  return true;
}

} // namespace cuint
