#include "cuda/Parking.h"

#include "cuda/Driver.h"
#include "support/Log.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <unistd.h>

namespace cuint {
namespace {

/// Calls a function of the checkpoint API, which drivers before 570 lack. Each
/// takes 64 bytes of options, of which the lock's first is a time limit.
CUresult changeState(const char *Function, unsigned Milliseconds = 0) {
  alignas(uint64_t) std::array<unsigned, 16> Options{Milliseconds};
  return reinterpret_cast<CUresult (*)(int, void *)>(
      lookUpDriver(Function, 12080))(getpid(), Options.data());
}

uint64_t kibibytesIn(const char *File, std::string_view Label) {
  std::ifstream Lines(File);
  for (std::string Line; std::getline(Lines, Line);)
    if (Line.rfind(Label, 0) == 0)
      return std::strtoull(&Line[Label.size()], nullptr, 10) << 10;
  return UINT64_MAX;
}

/// Returns the least memory limit of the process's cgroup and those above it.
uint64_t controlGroupLimit() {
  uint64_t Least = UINT64_MAX;
  std::ifstream Groups("/proc/self/cgroup");
  for (std::string Line; std::getline(Groups, Line);) {
    const bool IsUnified = Line.rfind("0::", 0) == 0;
    if (!IsUnified && Line.find(":memory:") == std::string::npos)
      continue;
    std::filesystem::path Group =
        IsUnified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    for (const auto &Part : std::filesystem::path(
             "." + Line.substr(Line.find(':', Line.find(':') + 1) + 1))) {
      Group /= Part;
      if (uint64_t Limit = 0;
          std::ifstream(Group /
                        (IsUnified ? "memory.max" : "memory.limit_in_bytes")) >>
          Limit)
        Least = std::min(Least, Limit);
    }
  }
  return Least;
}

// Throws unless the host has room, since running out would kill the process.
void requireHostRoom(uint64_t Bytes) {
  const uint64_t Limit = controlGroupLimit();
  const uint64_t Own = kibibytesIn("/proc/self/status", "VmRSS:");
  const uint64_t Room =
      std::min(kibibytesIn("/proc/meminfo", "MemAvailable:"),
               Own == UINT64_MAX ? Limit : Limit - std::min(Limit, Own));
  if (Bytes > Room)
    throw Failure("the job has " + describeBytes(Bytes) +
                  " of device memory, and the host has room for " +
                  describeBytes(Room));
}

} // namespace

void parkProcess(uint64_t Bytes) {
  requireHostRoom(Bytes);
  check(changeState("cuCheckpointProcessLock", 10000),
        "have the driver lock the process");
  const CUresult Result = changeState("cuCheckpointProcessCheckpoint");
  if (Result == CUDA_SUCCESS)
    return;
  // Every later call of the program's would wait for good.
  if (changeState("cuCheckpointProcessUnlock") != CUDA_SUCCESS)
    fatal(ExitStatus::Failed,
          "the driver has failed to park the process, and to let it go on");
  if (Result == CUDA_ERROR_NOT_SUPPORTED)
    throw Failure("the driver does not support that for this process, as when "
                  "it has managed memory or shares memory with another");
  check(Result, "have the driver take the GPU back");
}

void unparkProcess() {
  check(changeState("cuCheckpointProcessRestore"), "take the GPU again");
  check(changeState("cuCheckpointProcessUnlock"), "unlock the process");
}

} // namespace cuint
