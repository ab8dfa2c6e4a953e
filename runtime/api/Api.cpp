#include "api/Api.h"

#include "host/RuntimeCopies.h"
#include "support/Report.h"

#include <cmath>

using namespace cuint;

void cuint::requireHeard(const char *Function) {
  const OutsideProgram Scope;
  if (otherActiveCopy())
    fatal(ExitStatus::BadSetting,
          std::string(Function) +
              " is called in a shared library that is not the protected one");
  if (Callback::isRunning())
    fatal(ExitStatus::BadSetting,
          std::string(Function) + " is called in a snapshot's callback");
}

// NOLINTBEGIN(readability-identifier-naming): as in the header

void cuint_state(const char *name, void *start, size_t size) {
  requireHeard(__func__);
  withCheckpoints([&](Job &TheJob) {
    TheJob.nameState(name ? name : "", {addressOf(start), size});
  });
}

void cuint_assume_stateless() {
  withCheckpoints([](Job &TheJob) { TheJob.assumeStateless(); });
}

int cuint_is_catching_up() {
  bool Result = false;
  withCheckpoints([&](Job &TheJob) {
    TheJob.keeper().noteSkippedOutput();
    Result = TheJob.keeper().isCatchingUp();
  });
  return Result ? 1 : 0;
}

void cuint_request_snapshot() {
  withCheckpoints([](Job &TheJob) { TheJob.requestSnapshot(); });
}

void cuint_request_stop() {
  if (!isRehearsal())
    withCheckpoints([](Job &TheJob) { TheJob.requestOwnStop(); });
}

void cuint_set_interval(double seconds) {
  if (isRehearsal())
    return;
  withCheckpoints([&](Job &TheJob) {
    constexpr double OneYear = 365 * 24 * 3600.0;
    if (std::isnan(seconds) || seconds < 0 || seconds > OneYear) {
      warnOnce("cuint_set_interval takes from 0 seconds to a year; the "
               "interval stays as it is");
      return;
    }
    TheJob.keeper().schedule().setInterval(
        Duration(std::llround(std::ceil(seconds * NanosPerSecond))));
    wakeCoordinator();
  });
}

void cuint_include_memory(void *start, size_t size) {
  requireHeard(__func__);
  withCheckpoints(
      [&](Job &TheJob) { TheJob.includeMemory({addressOf(start), size}); });
}

void cuint_exclude_memory(const void *start, size_t size,
                          cuint_exclusion when) {
  requireHeard(__func__);
  withCheckpoints([&](Job &TheJob) {
    if ((when != CUINT_AT_MARKS && when != CUINT_DISPOSABLE) || size >> 48 != 0)
      fatal(ExitStatus::BadSetting,
            "cuint_exclude_memory takes a size in bytes, "
            "and CUINT_AT_MARKS or CUINT_DISPOSABLE");
    TheJob.excludeMemory({addressOf(start), size}, when == CUINT_DISPOSABLE
                                                       ? Exclusion::Always
                                                       : Exclusion::AtMarks);
  });
}

void cuint_on_snapshot(cuint_callback callback, void *data) {
  withCheckpoints([&](Job &TheJob) {
    TheJob.keeper().beforeSnapshot().set(callback, data);
  });
}

void cuint_on_durable(cuint_callback callback, void *data) {
  withCheckpoints([&](Job &TheJob) {
    TheJob.keeper().afterSnapshot().set(callback, data);
  });
}

unsigned long long cuint_resumed_snapshot() {
  uint64_t Serial = 0;
  withCheckpoints([&](Job &TheJob) { Serial = TheJob.resumedSnapshot(); });
  return Serial;
}

// NOLINTEND(readability-identifier-naming)
