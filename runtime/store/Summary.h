// What messages and reports say of a checkpoint.
#ifndef CUINT_STORE_SUMMARY_H
#define CUINT_STORE_SUMMARY_H

#include "store/Checkpoint.h"

namespace cuint {

/// Returns a text such as "'step' (sim.cu:40), 12 of 100 blocks done".
std::string describe(const Checkpoint &Saved);
std::string describe(const LaunchProgress &Progress);
const char *nameOfWay(const Checkpoint &Saved);
/// Returns the nanoseconds that resuming saves.
uint64_t workKept(const Checkpoint &Saved);
/// Returns the way's name and the kept work, as report() takes them.
std::string wayAndWork(const Checkpoint &Saved);
uint64_t finishedLaunches(const ForwardState &Saved);

} // namespace cuint

#endif // CUINT_STORE_SUMMARY_H
