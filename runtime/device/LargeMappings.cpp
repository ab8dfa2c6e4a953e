#include "device/LargeMappings.h"

#include "host/LastingDescriptors.h"
#include "support/Log.h"

#include <utility>

namespace cuint {

constexpr CUmemAllocationHandleType AsDescriptor =
    CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

LargeMappings::~LargeMappings() {
  for (auto &[Start, Own] : All)
    drop(Own);
}

CUmemGenericAllocationHandle LargeMappings::create(uint64_t Size) const {
  CUmemAllocationProp Kind = Properties;
  Kind.requestedHandleTypes = AsDescriptor;
  CUmemGenericAllocationHandle Memory = 0;
  check(Api.MemCreate(&Memory, Size, &Kind, 0), "allocate device memory");
  return Memory;
}

void LargeMappings::attach(uint64_t Start, Mapping &Own,
                           CUmemGenericAllocationHandle Memory) {
  CUresult Result = Api.MemMap(Start, Own.Size, 0, Memory, 0);
  if (Result == CUDA_SUCCESS) {
    Result = Api.MemSetAccess(Start, Own.Size, Access.data(), Access.size());
    if (Result != CUDA_SUCCESS)
      Api.MemUnmap(Start, Own.Size);
  }
  if (Result != CUDA_SUCCESS)
    Api.MemRelease(Memory);
  check(Result, "map device memory");
  Own.Memory = Memory;
}

void LargeMappings::detach(uint64_t Start, Mapping &Own) {
  check(Api.MemUnmap(Start, Own.Size), "unmap device memory");
  Api.MemRelease(std::exchange(Own.Memory, 0));
}

void LargeMappings::drop(Mapping &Own) {
  if (Own.Memory != 0)
    Api.MemRelease(std::exchange(Own.Memory, 0));
  if (Own.Export >= 0)
    closeLasting(std::exchange(Own.Export, -1));
}

bool LargeMappings::map(const Range &Place,
                        const std::function<void()> &Clear) {
  return IsEnabled && All.size() < MostMappings && bestEffort([&] {
           Mapping Made{Place.Size};
           const CUmemGenericAllocationHandle Memory = create(Place.Size);
           Clear();
           attach(Place.Start, Made, Memory);
           All.emplace(Place.Start, Made);
         });
}

void LargeMappings::forget(uint64_t Start) {
  if (auto Gone = All.extract(Start))
    drop(Gone.mapped());
}

std::vector<Range> LargeMappings::places() const {
  std::vector<Range> Places;
  Places.reserve(All.size());
  for (const auto &[Start, Own] : All)
    Places.push_back({Start, Own.Size});
  return Places;
}

void LargeMappings::setAside() {
  for (auto &[Start, Own] : All) {
    if (int Export = -1; Own.Export < 0) {
      check(Api.MemExport(&Export, Own.Memory, AsDescriptor, 0),
            "export device memory");
      Own.Export = makeLasting(Export);
    }
    detach(Start, Own);
  }
}

void LargeMappings::takeBack() {
  for (auto &[Start, Own] : All)
    if (CUmemGenericAllocationHandle Memory = 0; Own.Memory == 0) {
      check(Api.MemImport(&Memory, pointerTo(Own.Export), AsDescriptor),
            "import device memory");
      attach(Start, Own, Memory);
    }
}

void LargeMappings::replace() {
  for (auto &[Start, Own] : All) {
    drop(Own);
    attach(Start, Own, create(Own.Size));
  }
}

void LargeMappings::withdrawExports(const SideStream &Side) {
  for (auto &[Start, Own] : All) {
    if (Own.Export < 0)
      continue;
    std::string Contents(Own.Size, '\0');
    Side.download(Contents.data(), Start, Own.Size);
    detach(Start, Own);
    drop(Own);
    try {
      attach(Start, Own, create(Own.Size));
      Side.upload(Start, Contents.data(), Own.Size);
    } catch (const Failure &Error) {
      fatal(ExitStatus::Failed,
            std::string("the job has lost some of its device memory: ") +
                Error.what());
    }
  }
}

} // namespace cuint
