// What the runtime knows about a kernel and about one launch of it.
#ifndef CUINT_LAUNCH_KERNEL_H
#define CUINT_LAUNCH_KERNEL_H

#include "launch/Arguments.h"

#include <cstdint>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace cuint {

/// What a kernel with safepoints keeps in each thread's frame.
struct FrameKind {
  unsigned Bytes = 0;
  unsigned PointerWords = 0;
  /// A SharedLayout.
  unsigned SharedPlaces = 0;
  /// Covers the positions and their variables, and the build if that decides
  /// where things are in shared memory.
  uint64_t Layout = 0;
};

struct Kernel {
  const void *Stub = nullptr;
  std::string Name;
  /// "file:line" of the definition; empty if the rewriter never saw it.
  std::string Site;
  /// The kernel is one of the program's own, and the rewriter has seen it.
  bool HasRecord = false;
  /// A kernel of a system header, which is not worth a warning.
  bool FromLibrary = false;
  /// The kernel might not end until the host or a later launch does something.
  bool MayWait = true;
  /// Why the kernel's launches cannot be protected; empty if they can.
  std::string Obstacle;
  /// Why a fast-forward cannot skip the kernel; empty if it can.
  std::string NotSkippable;
  /// How the kernel can change what only an image holds; empty if it cannot.
  std::string HiddenState;
  /// The kernel may leave the address of hidden state for others to follow.
  bool MayPublishHiddenState = false;
  /// The kernel's module has __managed__ variables.
  bool ReachesRegions = false;
  /// KernelUse bits.
  unsigned Uses = 0;
  /// The bytes of local memory that each thread needs.
  uint64_t LocalBytes = 0;
  uint64_t CodeHash = 0;
  /// Like CodeHash, but for the instances of a library's kernel too.
  uint64_t Identity = 0;
  std::vector<ParameterLayout> Parameters;
  /// The host's shadows of all gates that the kernel may read.
  std::vector<const void *> Gates;
  std::optional<FrameKind> Frames;
  /// Why the kernel has no safepoint, if the rewriter has said.
  std::string NoSafepoint;
};

struct LaunchShape {
  dim3 Grid;
  dim3 Block;
  size_t SharedBytes;
};

inline uint64_t blockCount(const LaunchShape &Shape) {
  return uint64_t{Shape.Grid.x} * Shape.Grid.y * Shape.Grid.z;
}

struct LaunchCall : LaunchShape {
  /// The kernel's host stub, or a handle to it.
  const void *Function;
  void **Arguments;
  /// The stream, with the default resolved to the legacy or the per-thread one.
  CUstream Stream;
  /// Why this launch cannot be protected, whatever its kernel; or null.
  const char *Obstacle;
  /// Stands for those of the launch's attributes that can change a result.
  uint64_t Attributes;
  /// Makes the program's call. It can be made again.
  std::function<cudaError_t()> Start;
};

} // namespace cuint

#endif // CUINT_LAUNCH_KERNEL_H
