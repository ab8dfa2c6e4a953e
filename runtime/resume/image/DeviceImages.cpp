#include "resume/image/DeviceImages.h"

#include "cuda/Parking.h"
#include "host/StopRequest.h"
#include "support/Trace.h"

#include <thread>

namespace cuint {

DeviceImages::DeviceImages(DeviceSet &Gpus, BlobWriter &Out)
    : FirstBlob(Out.count()) {
  for (const auto &Each : Gpus) {
    const ContextScope Scope(Each->Gpu.context());
    Part &Own = Parts.emplace_back(Part{*Each});
    Arena &Memory = Each->Gpu.arena();
    for (const Range &Place : Memory.largeMappings().places()) {
      const uint64_t Size = Memory.allocations().at(Place.Start);
      appendChunks({Place.Start, Size}, Own.Chunks);
      Own.Bytes += Size;
    }
    const ChunkScan Found = Each->Tools.scanner().scan(Own.Chunks);
    for (size_t Index = 0; Index < Own.Chunks.size(); ++Index) {
      const bool IsStored =
          Found.HasData[Index] && Gpus.addresses().exclusions().of(
                                      Own.Chunks[Index]) != Exclusion::Always;
      Own.Sources.Chunks.emplace_back().Source =
          IsStored ? ChunkSource::Blob : ChunkSource::Zeros;
      if (IsStored)
        Each->Tools.save(Own.Chunks[Index], Found.Digests[Index], Out);
    }
  }
}

void DeviceImages::forEach(
    const std::function<void(const Part &, LargeMappings &)> &Action) const {
  for (const Part &Each : Parts) {
    const ContextScope Scope(Each.Owner.Gpu.context());
    Action(Each, Each.Owner.Gpu.arena().largeMappings());
  }
}

bool DeviceImages::haveAmpleRoom() const {
  bool IsAmple = true;
  forEach([&](const Part &Each, LargeMappings &) {
    IsAmple &= 2 * Each.Bytes <= Each.Owner.Gpu.spare().unreserved();
  });
  return IsAmple;
}

void DeviceImages::takeBack() {
  try {
    forEach([](const Part &Each, LargeMappings &Large) {
      Large.takeBack();
      Each.Owner.Managed.takeBack();
    });
  } catch (const Failure &Error) {
    fatal(ExitStatus::Failed,
          std::string("the job cannot go on after taking its image: ") +
              Error.what());
  }
}

void DeviceImages::park() {
  const Traced Scope("park");
  uint64_t ForHost = Arena::totalBytes();
  for (const Part &Each : Parts)
    ForHost += Each.Owner.Managed.bytes() - Each.Bytes;
  requireHostRoom(ForHost);
  try {
    forEach([](const Part &Each, LargeMappings &Large) {
      Each.Owner.Managed.setAside();
      Large.setAside();
    });
    parkProcess();
  } catch (const Failure &) {
    takeBack();
    throw;
  }
}

void DeviceImages::unpark() {
  using namespace std::chrono_literals;
  const Traced Scope("unpark");
  // Another process may have taken the GPU's memory for a moment.
  for (const Clock::time_point Deadline = Clock::now() + 1min;;
       std::this_thread::sleep_for(200ms))
    try {
      unparkProcess();
      return takeBack();
    } catch (const Failure &Error) {
      if (Clock::now() > Deadline || timeSinceStop() > 2s)
        fatal(ExitStatus::Failed,
              std::string("the job cannot go on after taking its image: ") +
                  Error.what());
    }
}

void DeviceImages::restore(const Generation &From,
                           const std::string &GpuMoves) {
  const Traced Scope("restore");
  unparkProcess(GpuMoves);
  size_t Next = FirstBlob;
  forEach([&](const Part &Each, LargeMappings &Large) {
    Large.replace();
    Each.Owner.Managed.takeBack();
    Each.Owner.Tools.restore(Each.Sources, Each.Chunks, From, Next);
  });
}

} // namespace cuint
