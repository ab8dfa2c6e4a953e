#include "process/MemoryRestore.h"

#include "files/Disk.h"
#include "process/MemoryMap.h"
#include "support/Algorithms.h"
#include "support/Log.h"

#include <cstring>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

namespace cuint {
namespace {

/// A mapping keeps its place within one of these, so that huge pages move
/// whole.
constexpr uint64_t HugePageSize = 2 << 20;

/// CUDA reserves terabytes, which need no stage.
bool isReservation(const SavedMapping &Mapping) {
  return Mapping.Kind == Backing::Private && Mapping.Access == PROT_NONE &&
         Mapping.Windows.empty();
}

SystemCall moving(uint64_t From, uint64_t Size, uint64_t To) {
  return SystemCall(SYS_mremap, From, Size, Size, MREMAP_MAYMOVE | MREMAP_FIXED,
                    To);
}

void build(const SavedMapping &Mapping, uint64_t Place) {
  const bool IsShared =
      Mapping.Kind == Backing::Shared || Mapping.Kind == Backing::SharedFile;
  const int Access = Mapping.Windows.empty() ? static_cast<int>(Mapping.Access)
                                             : PROT_READ | PROT_WRITE;
  std::optional<Descriptor> File;
  if (Mapping.Kind == Backing::PrivateFile ||
      Mapping.Kind == Backing::SharedFile)
    File.emplace(Mapping.Path,
                 IsShared && (Access & PROT_WRITE) != 0 ? O_RDWR : O_RDONLY);
  require(mmap(pointerTo(Place), Mapping.Size, Access,
               MAP_FIXED | MAP_NORESERVE |
                   (IsShared ? MAP_SHARED : MAP_PRIVATE) |
                   (File ? 0 : MAP_ANONYMOUS) |
                   (Mapping.GrowsDown ? MAP_GROWSDOWN : 0),
               File ? File->get() : -1,
               static_cast<off_t>(File ? Mapping.Offset : 0)) != MAP_FAILED,
          "map", File ? Mapping.Path : "memory");
  for (const uint64_t Advice : Mapping.Advice)
    madvise(pointerTo(Place), Mapping.Size, static_cast<int>(Advice));
}

} // namespace

uint64_t stageSizeFor(const ProcessState &Saved) {
  uint64_t Size = 0;
  for (const SavedMapping &Each : Saved.Mappings)
    Size += isReservation(Each)
                ? 0
                : roundUp(Each.Size, HugePageSize) + 2 * HugePageSize;
  return Size;
}

void stageMemory(const ProcessState &Saved, const Generation &From,
                 size_t First, Restorer &Plan) {
  const std::vector<FoundMapping> Own = readMappings("/proc/self/maps");
  std::vector<uint64_t> Places;
  // Each blob's window, and how far that lies from its place on the stage.
  std::vector<std::pair<const PageWindow *, uint64_t>> Targets;
  std::vector<size_t> Blobs;
  uint64_t Next = Plan.stage().Start;
  for (const SavedMapping &Each : Saved.Mappings) {
    const uint64_t Place =
        Places.emplace_back(Next + Each.Start % HugePageSize);
    if (isReservation(Each))
      continue;
    Next += roundUp(Each.Size, HugePageSize) + 2 * HugePageSize;
    if (Each.Kind == Backing::Kernel) {
      const auto Found =
          std::find_if(Own.begin(), Own.end(), [&](const FoundMapping &Other) {
            return Other.Saved.Path == Each.Path &&
                   Other.Saved.Size == Each.Size;
          });
      if (Found == Own.end())
        throw Failure("this kernel has another vDSO");
      Plan.add(moving(Found->Saved.Start, Each.Size, Place));
      continue;
    }
    build(Each, Place);
    for (const PageWindow &Window : Each.Windows) {
      blobOf(From, Blobs.emplace_back(First + Targets.size()),
             storedBytesOf(Window));
      Targets.emplace_back(&Window, Place - Each.Start);
    }
  }

  readBlobs(
      From, Blobs, false, [&](const std::vector<LoadedBlob> &Loaded, char *) {
        for (const LoadedBlob &Each : Loaded) {
          const char *Bytes = Each.Bytes;
          const uint64_t Shift = Targets[Each.Index - First].second;
          forEachStretch(*Targets[Each.Index - First].first,
                         [&](const Range &Pages) {
                           std::memcpy(pointerTo(Pages.Start + Shift),
                                       std::exchange(Bytes, Bytes + Pages.Size),
                                       Pages.Size);
                         });
        }
      });

  Plan.addClearing();
  auto Place = Places.begin();
  for (const SavedMapping &Each : Saved.Mappings) {
    if (!Each.Windows.empty())
      require(mprotect(pointerTo(*Place), Each.Size,
                       static_cast<int>(Each.Access)) == 0,
              "map", Each.Path);
    if (!isReservation(Each)) {
      Plan.add(moving(*Place, Each.Size, Each.Start));
    } else {
      Plan.add(SystemCall(
          SYS_mmap, Each.Start, Each.Size, PROT_NONE,
          MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
      for (const uint64_t Advice : Each.Advice)
        Plan.add(SystemCall(SYS_madvise, Each.Start, Each.Size, Advice), false);
    }
    ++Place;
  }
}

} // namespace cuint
