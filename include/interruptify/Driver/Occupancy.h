// Keeps safepoints from costing a kernel its occupancy, or its largest block.
#ifndef INTERRUPTIFY_DRIVER_OCCUPANCY_H
#define INTERRUPTIFY_DRIVER_OCCUPANCY_H

#include "interruptify/Analysis/Analyse.h"

namespace interruptify {

/// Compiles the device code of Unit, which is settled, with and without its
/// safepoints. Limits the registers of kernels that need it, and takes out the
/// safepoints that do not compile, or cost more than the user has allowed.
/// Makes Directory, and leaves files in it.
void fitSafepoints(const Installation &Home, const NvccCommand &Command,
                   const CudaSource &Source, const Choices &Chosen,
                   const std::string &Directory, Plan &Unit);

} // namespace interruptify

#endif // INTERRUPTIFY_DRIVER_OCCUPANCY_H
