#include "files/WriterThreads.h"

#include "host/Threads.h"
#include "support/Algorithms.h"

#include <poll.h>

namespace cuint {

using namespace std::chrono_literals;

// A thread that waits for work has none. One that sleeps may be polling its
// queue, and is done if it writes nothing for a second. One that mostly sleeps
// and still never ceases to write keeps a log by the clock.
bool WriterThreads::await(const FileWatch &Watch) {
  const Clock::time_point Began = Clock::now();
  Clock::time_point LastChange = Began;
  uint64_t Changes = Watch.changesByOthers();
  std::map<unsigned long, int> Sleepiness;
  bool IsDone = false;
  for (bool WereAtRest = false;; IsWaiting = true) {
    std::vector<AwakeThread> Awake = awakeThreads();
    eraseIf(Awake, [&](const AwakeThread &Each) {
      return Unrelated.count(Each.Id) != 0;
    });
    const Clock::time_point Now = Clock::now();
    if (const uint64_t Before = std::exchange(Changes, Watch.changesByOthers());
        Before != Changes)
      LastChange = Now;
    // One thread may hand work to another during the first look.
    if (IsDone = std::exchange(WereAtRest, Awake.empty()) && Awake.empty();
        IsDone)
      break;
    for (const AwakeThread &Each : Awake)
      Sleepiness[Each.Id] += Each.IsAsleep ? 1 : -1;
    const bool AreSleepy = allOf(Awake, [&](const AwakeThread &Each) {
      return Sleepiness[Each.Id] > 0;
    });
    const bool IsQuiet = Now - LastChange > 1s && (AreSleepy || Changes == 0);
    if (!Awake.empty() && (IsQuiet || Now - Began > 10s)) {
      IsDone = IsQuiet || AreSleepy;
      if (IsDone && !IsQuiet)
        for (const AwakeThread &Each : Awake)
          Unrelated.insert(Each.Id);
      break;
    }
    if (!Awake.empty())
      poll(nullptr, 0, 1);
  }
  IsWaiting = false;
  return IsDone;
}

} // namespace cuint
