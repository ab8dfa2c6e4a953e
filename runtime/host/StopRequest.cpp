#include "host/StopRequest.h"

#include "support/Options.h"

#include <atomic>

namespace cuint {
namespace {

// All constant-initialised and trivially destroyed: they are in use before
// the program's constructors and after its destructors.
std::atomic<Duration::rep> ReceivedAt{0};
std::atomic<int> ReceivedSignal{0};

} // namespace

void requestStop(int Signal) {
  for (int Old = ReceivedSignal;
       Old == 0 || (Old == OwnRequest && Signal != OwnRequest);) {
    ReceivedAt = Clock::now().time_since_epoch().count();
    if (ReceivedSignal.compare_exchange_strong(Old, Signal)) {
      CoordinatorAlarm.wakeAll();
      return;
    }
  }
}

bool isOwn(const std::optional<StopRequest> &Request) {
  return Request && Request->Signal == OwnRequest;
}

bool withdrawOwnStop() {
  int Own = OwnRequest;
  return ReceivedSignal.compare_exchange_strong(Own, 0);
}

void withdrawStop() { ReceivedSignal = 0; }

Duration timeSinceStop() {
  const std::optional<StopRequest> Stop = pendingStop();
  return Stop ? Clock::now() - Stop->Received : Duration::zero();
}

std::optional<StopRequest> pendingStop() {
  const int Signal = ReceivedSignal;
  if (Signal == 0)
    return std::nullopt;
  return StopRequest{Signal, Clock::time_point(Clock::duration(ReceivedAt))};
}

} // namespace cuint
