// What messages and reports say of a checkpoint.
#ifndef CUINT_STORE_SUMMARY_H
#define CUINT_STORE_SUMMARY_H

#include "store/Checkpoint.h"

namespace cuint {

/// Such as "'step' (sim.cu:40), 12 of 100 blocks done, after 7 launches".
std::string describe(const Checkpoint &Saved);
std::string describe(const LaunchProgress &Progress);
/// How it resumes, and the nanoseconds that this saves.
const char *nameOfWay(const Checkpoint &Saved);
uint64_t workKept(const Checkpoint &Saved);
/// Both, for report().
std::string wayAndWork(const Checkpoint &Saved);
uint64_t finishedLaunches(const ForwardState &Saved);

} // namespace cuint

#endif // CUINT_STORE_SUMMARY_H
