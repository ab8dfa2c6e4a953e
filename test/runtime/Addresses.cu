// Programs with addresses that are easy to miss. In the build that is not
// PIE, their variables are below 2^32. Each has stop points from 0 to 99.
#include "Harness.cuh"

#include "Addresses.cuh"

alignas(4096) static Word Static[512];

static Word *deviceView(Word *Host) {
  Word *View = nullptr;
  CHECK(cudaHostGetDevicePointer(&View, Host, 0));
  return View;
}

/// Kernels add up in Host, which they know as View: by an argument, or else by
/// a pointer in device memory.
static void sumOnHost(Word *Host, Word *View, Word IsUploaded) {
  auto **Slot = reinterpret_cast<Word **>(deviceZeros(1));
  *Host = 0;
  if (IsUploaded != 0)
    CHECK(cudaMemcpy(Slot, &View, sizeof View, cudaMemcpyDefault));
  for (int Step = 0; Step < 100; ++Step) {
    stopPoint(Step);
    if (IsUploaded != 0)
      addBehind<<<1, 1>>>(Slot, Step);
    else
      add<<<1, 1>>>(View, Step);
  }
  CHECK(cudaDeviceSynchronize());
  std::printf("%llu\n", *Host);
}

static void registered(Word IsUploaded) {
  CHECK(cudaHostRegister(Static, sizeof Static, cudaHostRegisterMapped));
  sumOnHost(Static, deviceView(Static), IsUploaded);
}

static void pageable(Word IsUploaded) { sumOnHost(Static, Static, IsUploaded); }

/// Such memory may have another address on the device.
static void writeCombined(Word IsUploaded) {
  Word *Host = nullptr;
  CHECK(cudaHostAlloc(&Host, sizeof Static,
                      cudaHostAllocMapped | cudaHostAllocWriteCombined));
  sumOnHost(Host, deviceView(Host), IsUploaded);
}

/// A number that equals a host address does no harm where no kernel could
/// follow it.
static void initialised(Word) {
  Word *Total = deviceZeros(1);
  const auto Number = reinterpret_cast<Word>(Static);
  CHECK(cudaMemcpy(Total, &Number, sizeof Number, cudaMemcpyDefault));
  CHECK(cudaMemset(Total, 0, sizeof Number));
  for (int Step = 0; Step < 100; ++Step) {
    stopPoint(Step);
    grow<<<1, 1>>>(Total);
  }
  printChecksum(Total, 1);
}

int main(int Count, char **Words) {
  return runScenario({{"registered", registered},
                      {"pageable", pageable},
                      {"write-combined", writeCombined},
                      {"initialised", initialised}},
                     Count, Words);
}
