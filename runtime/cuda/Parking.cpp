#include "cuda/Parking.h"

#include "cuda/Driver.h"
#include "support/Log.h"
#include "support/Range.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <map>
#include <sys/syscall.h>
#include <unistd.h>

namespace cuint {
namespace {

/// The 64 bytes that each function of the checkpoint API takes. The lock's
/// begin with a time limit, and the restore's with a list and its length.
using StepOptions = std::array<uint64_t, 8>;

CUresult changeState(const char *Function, StepOptions Options = {}) {
  // The CUDA runtime may not be asked while the process is locked.
  static const auto *const Functions = [] {
    auto Found = std::make_unique<std::map<std::string, void *>>();
    for (const char *Step : {"Lock", "Checkpoint", "Restore", "Unlock"})
      (*Found)[Step] =
          lookUpDriver(("cuCheckpointProcess" + std::string(Step)).c_str(),
                       FirstParkingDriver);
    return Found.release();
  }();
  // A restored process shows its old ID.
  return reinterpret_cast<CUresult (*)(int, void *)>(Functions->at(Function))(
      static_cast<int>(syscall(SYS_getpid)), Options.data());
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

} // namespace

uint64_t hostMemoryInUse() {
  const uint64_t Bytes = kibibytesIn("/proc/self/status", "RssAnon:");
  return Bytes == UINT64_MAX ? 0 : Bytes;
}

uint64_t hostRoom() {
  const uint64_t Limit = controlGroupLimit();
  const uint64_t Own = kibibytesIn("/proc/self/status", "VmRSS:");
  return std::min(kibibytesIn("/proc/meminfo", "MemAvailable:"),
                  Own == UINT64_MAX ? Limit : Limit - std::min(Limit, Own));
}

void requireHostRoom(uint64_t Bytes) {
  if (const uint64_t Room = hostRoom(); Bytes > Room)
    throw Failure("the job has " + describeBytes(Bytes) +
                  " of device memory, and the host has room for " +
                  describeBytes(Room));
}

void parkProcess() {
  check(changeState("Lock", {10000}), "have the driver lock the process");
  const CUresult Result = changeState("Checkpoint");
  if (Result == CUDA_SUCCESS)
    return;
  // Every later call of the program's would wait for good.
  if (changeState("Unlock") != CUDA_SUCCESS)
    fatal(ExitStatus::Failed,
          "the driver has failed to park the process, and to let it go on");
  if (Result == CUDA_ERROR_NOT_SUPPORTED)
    throw Failure("the driver does not support that for this process, as when "
                  "it shares memory with another, or has managed memory that "
                  "the runtime cannot move");
  check(Result, "have the driver take the GPU back");
}

int driverVersion() {
  int Version = 0;
  driver().DriverGetVersion(&Version);
  return Version;
}

void unparkProcess(const std::string &Moves) {
  const StepOptions Pairs{Moves.empty() ? 0 : addressOf(Moves.data()),
                          Moves.size() / (2 * sizeof(CUuuid))};
  check(changeState("Restore", Pairs), "take the GPU again");
  check(changeState("Unlock"), "unlock the process");
}

} // namespace cuint
