// Programs with addresses that are easy to miss. In the build that is not
// PIE, their variables are below 2^32. Each has stop points from 0 to 99.
#include "Harness.cuh"

#include "Addresses.cuh"

#include <sys/mman.h>

alignas(4096) static Word Static[512];

static Word *deviceView(Word *Host) {
  Word *View = nullptr;
  CHECK(cudaHostGetDevicePointer(&View, Host, 0));
  return View;
}

static Word **uploaded(Word *Pointer) {
  auto **Slot = reinterpret_cast<Word **>(deviceZeros(1));
  CHECK(cudaMemcpy(Slot, &Pointer, sizeof Pointer, cudaMemcpyDefault));
  return Slot;
}

/// Kernels add up in Host, which they know as View: by an argument, or else by
/// a pointer in device memory.
static void sumOnHost(Word *Host, Word *View, Word IsUploaded) {
  Word **Slot = uploaded(IsUploaded != 0 ? View : nullptr);
  *Host = 0;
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

static void lowNumber(Word) {
  Word *Total = deviceZeros(1);
  Word **Slot = uploaded(Total);
  addBehind<<<1, 1>>>(Slot, reinterpret_cast<Word>(Static));
  CHECK(cudaDeviceSynchronize());
}

/// With COINCIDES, the last of its numbers is the address of a mapping. Either
/// that is pinned, or else kernels follow pointers.
static void coincidence(Word IsPinned) {
  Word Pageable[PinnedCount];
  auto *const Place = reinterpret_cast<void *>(Word{0x4321} << 32);
  if (std::getenv("COINCIDES") &&
      mmap(Place, 4096, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == Place &&
      IsPinned != 0)
    CHECK(cudaHostRegister(Place, 4096, 0));
  const auto *Last = reinterpret_cast<Word *>(
      uploadBuried(Place, IsPinned != 0 ? newPinned() : Pageable));
  Word *Total = deviceZeros(1);
  Word **Slot = uploaded(Total);
  for (int Step = 0; Step < 100; ++Step) {
    stopPoint(Step);
    if (IsPinned != 0)
      add<<<1, 1>>>(Total, Step);
    else
      addBehind<<<1, 1>>>(Slot, Step);
    printChecksum(Last, 1);
  }
  printChecksum(Total, 1);
}

/// Only from step 50 on do kernels follow the pointer that it has uploaded.
static void heldPointer(Word) {
  CHECK(cudaHostRegister(Static, sizeof Static, cudaHostRegisterMapped));
  Word *Spare = deviceZeros(1);
  Word **Slot = uploadBuried(Static, newPinned(), true);
  for (int Step = 0; Step < 100; ++Step) {
    stopPoint(Step);
    if (Step < 50)
      add<<<1, 1>>>(Spare, Step);
    else
      addBehind<<<1, 1>>>(Slot, Step);
  }
  CHECK(cudaDeviceSynchronize());
  std::printf("%llu\n", *Static);
}

int main(int Count, char **Words) {
  return runScenario({{"registered", registered},
                      {"pageable", pageable},
                      {"write-combined", writeCombined},
                      {"initialised", initialised},
                      {"low-number", lowNumber},
                      {"coincidence", coincidence},
                      {"held-pointer", heldPointer}},
                     Count, Words);
}
