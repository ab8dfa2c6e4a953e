#include "resume/image/VisibleGpus.h"

#include "cuda/Driver.h"
#include "cuda/Parking.h"

#include "support/Algorithms.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace cuint {

std::vector<GpuIdentity> visibleGpus() {
  const Driver &Api = driver();
  int Count = 0;
  check(Api.Init(0), "start CUDA");
  check(Api.DeviceGetCount(&Count), "count the GPUs");
  std::vector<GpuIdentity> All;
  for (CUdevice Ordinal = 0; Ordinal < Count; ++Ordinal) {
    CUuuid Uuid{};
    std::array<char, 256> Name{};
    size_t Memory = 0;
    for (const CUresult Result :
         {Api.DeviceGetUuid(&Uuid, Ordinal),
          Api.DeviceGetName(Name.data(), Name.size() - 1, Ordinal),
          Api.DeviceTotalMem(&Memory, Ordinal)})
      check(Result, "examine a GPU");
    All.push_back({{Uuid.bytes, sizeof Uuid.bytes}, Name.data(), Memory});
  }
  return All;
}

GpuQuery::GpuQuery() {
  std::array<int, 2> Ends{};
  if (pipe2(Ends.data(), O_CLOEXEC) != 0)
    return;
  Child = fork();
  if (Child == 0) {
    std::string Bytes;
    bestEffort([&] { writeTagged(Bytes, visibleGpus()); });
    _exit(write(Ends[1], Bytes.data(), Bytes.size()) > 0 && close(Ends[1]) == 0
              ? 0
              : 1);
  }
  close(Ends[1]);
  Connection = Ends[0];
}

GpuQuery::~GpuQuery() {
  close(Connection);
  while (Child > 0 && waitpid(Child, nullptr, 0) < 0 && errno == EINTR) {
  }
}

std::vector<GpuIdentity> GpuQuery::answer() {
  std::string Bytes;
  std::array<char, 4096> Part{};
  for (ssize_t Count = 1; Count > 0 || (Count < 0 && errno == EINTR);) {
    Count = read(Connection, Part.data(), Part.size());
    Bytes.append(Part.data(), std::max<ssize_t>(Count, 0));
  }
  // A child cannot use CUDA if its parent has, as an interpreter's script may
  // have.
  if (Bytes.empty())
    return visibleGpus();
  TapeReader In(std::move(Bytes));
  std::vector<GpuIdentity> All;
  readTagged(In, All);
  return All;
}

std::string pairGpus(const ImageState &Saved,
                     const std::vector<GpuIdentity> &Visible) {
  if (Visible.size() != Saved.Gpus.size())
    throw Refusal{"the job could see " + std::to_string(Saved.Gpus.size()) +
                  " GPUs, and this run can see " +
                  std::to_string(Visible.size())};
  std::string Moves;
  bool HasMoved = false;
  for (size_t Index = 0; Index < Visible.size(); ++Index) {
    const GpuIdentity &Old = Saved.Gpus[Index];
    const GpuIdentity &New = Visible[Index];
    if (Old.Name != New.Name)
      throw Refusal{"it was made on another kind of GPU (" + Old.Name + ")"};
    HasMoved |= Old.Uuid != New.Uuid;
    Moves += Old.Uuid + New.Uuid;
  }
  if (HasMoved && Saved.Driver < FirstMovingDriver)
    throw Refusal{"it was made on another GPU, and moving it needs driver 580"};
  return HasMoved ? Moves : "";
}

} // namespace cuint
