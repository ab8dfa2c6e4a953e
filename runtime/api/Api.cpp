#include "api/Api.h"

#include "host/RuntimeCopies.h"
#include "host/StopRequest.h"
#include "support/Report.h"

#include <cmath>

using namespace cuint;

void cuint::changeCheckpoints(const char *Function,
                              const std::function<void(Job &)> &Action) {
  if (const OutsideProgram Scope; otherActiveCopy())
    fatal(ExitStatus::BadSetting,
          std::string(Function) +
              " is called in a shared library that is not the protected one");
  if (Callback::isRunning())
    fatal(ExitStatus::BadSetting,
          std::string(Function) + " is called in a snapshot's callback");
  withCheckpoints([&](Job &TheJob) { TheJob.enter([&] { Action(TheJob); }); });
}

// NOLINTBEGIN(readability-identifier-naming): as in the header

void cuint_request_snapshot() {
  withCheckpoints([](Job &TheJob) {
    // The run that was saved has made this request already.
    if (TheJob.session().State.phase() == Phase::CatchingUp)
      return;
    TheJob.session().Timing.request();
    CoordinatorAlarm.wakeAll();
  });
}

void cuint_request_stop() {
  if (isRehearsal())
    return;
  withCheckpoints([](Job &TheJob) {
    // A request that ended the last run must not end this one at the same
    // place.
    if (HostInputs &Inputs = TheJob.session().Inputs;
        Inputs.isOwner() && !Callback::isRunning()) {
      if (Inputs.recall(OwnStop))
        return;
      Inputs.remember(OwnStop, 1);
    }
    if (Callback::isRunning())
      TheJob.session().Hooks.HasAskedToStop = true;
    requestStop(OwnRequest);
  });
}

void cuint_set_interval(double seconds) {
  if (isRehearsal())
    return;
  withCheckpoints([&](Job &TheJob) {
    constexpr double OneYear = 365 * 24 * 3600.0;
    if (std::isnan(seconds) || seconds < 0 || seconds > OneYear) {
      warn("cuint_set_interval takes from 0 seconds to a year; the "
           "interval stays as it is");
      return;
    }
    TheJob.session().Timing.setInterval(
        Duration(std::llround(std::ceil(seconds * NanosPerSecond))));
    CoordinatorAlarm.wakeAll();
  });
}

void cuint_on_snapshot(cuint_callback callback, void *data) {
  withCheckpoints(
      [&](Job &TheJob) { TheJob.session().Hooks.Before.set(callback, data); });
}

void cuint_on_durable(cuint_callback callback, void *data) {
  withCheckpoints(
      [&](Job &TheJob) { TheJob.session().Hooks.After.set(callback, data); });
}

unsigned long long cuint_resumed_snapshot() {
  uint64_t Serial = 0;
  withCheckpoints([&](Job &TheJob) {
    if (!Callback::isRunning())
      TheJob.enterAtOnce([&]() CUINT_LOCKED { TheJob.open(); });
    Serial = TheJob.session().Resume.serial();
  });
  return Serial;
}

// NOLINTEND(readability-identifier-naming)
