#include "host/MappedFile.h"

#include "host/LastingDescriptors.h"
#include "support/Algorithms.h"
#include "support/Log.h"
#include "support/Range.h"

#include <array>
#include <cerrno>
#include <cstring>
#include <sys/mman.h>
#include <unistd.h>

namespace cuint {
namespace {

/// The mappings that a signal handler can find. A job has two.
std::array<std::atomic<MappedFile *>, 8> GuardedMappings{};

void *mapZeros(void *Place, uint64_t Size, int Access) {
  return mmap(Place, Size, Access,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE |
                  (Place ? MAP_FIXED : 0),
              -1, 0);
}

} // namespace

MappedFile::MappedFile(uint64_t MostBytes)
    : Start(static_cast<char *>(mapZeros(nullptr, MostBytes, PROT_NONE))),
      Capacity(MostBytes) {
  if (Start == MAP_FAILED)
    throw Failure(std::string("cannot reserve addresses: ") +
                  std::strerror(errno));
  for (auto &Slot : GuardedMappings)
    if (MappedFile *Free = nullptr; Slot.compare_exchange_strong(Free, this))
      break;
}

MappedFile::~MappedFile() {
  for (auto &Slot : GuardedMappings)
    if (Slot == this)
      Slot = nullptr;
  unmap();
  munmap(Start, Capacity);
}

void MappedFile::map(int Descriptor) {
  unmap();
  File = Descriptor;
  HasFaulted = false;
  if (mmap(Start, Capacity, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
           Descriptor, 0) == MAP_FAILED) {
    const std::string Reason = std::strerror(errno);
    unmap();
    throw Failure("the directory's files cannot be mapped: " + Reason);
  }
  // A core dump would read beyond the file's end.
  madvise(Start, Capacity, MADV_DONTDUMP);
}

void MappedFile::unmap() {
  if (File < 0)
    return;
  mapZeros(Start, Capacity, PROT_READ | PROT_WRITE);
  closeLasting(File.exchange(-1));
}

bool MappedFile::covers(uint64_t Address) {
  return anyOf(GuardedMappings, [&](const MappedFile *Each) {
    return Each && Each->File >= 0 &&
           holds({addressOf(Each->Start), Each->Capacity}, Address);
  });
}

bool MappedFile::absorbFault(const void *Address) {
  for (const auto &Slot : GuardedMappings)
    if (MappedFile *const Each = Slot;
        Each &&
        holds({addressOf(Each->Start), Each->Capacity}, addressOf(Address))) {
      Each->HasFaulted = true;
      return mapZeros(Each->Start, Each->Capacity, PROT_READ | PROT_WRITE) !=
             MAP_FAILED;
    }
  return false;
}

} // namespace cuint
