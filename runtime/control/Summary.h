// What messages and reports say of a checkpoint.
#ifndef CUINT_CONTROL_SUMMARY_H
#define CUINT_CONTROL_SUMMARY_H

#include "store/Checkpoint.h"

namespace cuint {

/// Such as "'step' (sim.cu:40), 12 of 100 blocks done, after 7 launches".
std::string describe(const Checkpoint &Saved);
/// For report(): how it resumes, and the time that this saves.
std::string wayAndWork(const Checkpoint &Saved);
uint64_t finishedLaunches(const ForwardState &Saved);

} // namespace cuint

#endif // CUINT_CONTROL_SUMMARY_H
