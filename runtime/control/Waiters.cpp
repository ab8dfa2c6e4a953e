#include "control/Waiters.h"

#include "support/Log.h"

#include <algorithm>
#include <thread>

namespace cuint {

void Waiters::add(CUstream Stream, const void *Source) {
  Outstanding &Work = ByStream[Stream];
  if (!Work.Finished) {
    CUevent Event = nullptr;
    check(driver().EventCreate(&Event, CU_EVENT_DISABLE_TIMING),
          "create an event");
    Work.Finished = {Event, driver().EventDestroy};
  }
  Work.Sources.insert(Source);
  check(driver().EventRecord(Work.Finished.get(), Stream), "record an event");
}

bool Waiters::anyOutstanding() const {
  return std::any_of(ByStream.begin(), ByStream.end(), [](const auto &Entry) {
    return driver().EventQuery(Entry.second.Finished.get()) ==
           CUDA_ERROR_NOT_READY;
  });
}

bool Waiters::settle() {
  const Clock::time_point Deadline = Clock::now() + std::chrono::seconds(2);
  while (!ByStream.empty()) {
    const Outstanding &Work = ByStream.begin()->second;
    if (driver().EventQuery(Work.Finished.get()) != CUDA_ERROR_NOT_READY) {
      ByStream.erase(ByStream.begin());
      continue;
    }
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
