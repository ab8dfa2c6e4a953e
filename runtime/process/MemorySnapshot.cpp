#include "process/MemorySnapshot.h"

#include "files/Disk.h"
#include "store/BounceBuffers.h"
#include "support/Algorithms.h"
#include "support/Log.h"
#include "support/Trace.h"

#include <cstring>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace cuint {
namespace {

/// A file may have been cut short under its mapping.
bool isReadable(const SavedMapping &Mapping) {
  return (Mapping.Access & PROT_READ) != 0 &&
         (!startsWithAny(Mapping.Path, {"/"}) ||
          startsWithAny(Mapping.Path, {"/dev/zero"}));
}

/// Goes by a page's entry in "pagemap": it is present or swapped, and no
/// file's.
bool isOwnPage(uint64_t Entry) {
  return Entry >> 62 != 0 && (Entry >> 61 & 1) == 0;
}

void setPage(PageWindow &Window, uint64_t Address, bool IsStored) {
  const uint64_t Page = (Address - Window.Start) / HostPageSize;
  const uint64_t Bit = uint64_t{1} << Page % 64;
  uint64_t &Word = Window.Mask[Page / 64];
  Word = IsStored ? Word | Bit : Word & ~Bit;
}

void advise(const SavedMapping &Mapping, uint64_t If, int Advice) {
  if (isAmong(If, Mapping.Advice))
    madvise(pointerTo(Mapping.Start), Mapping.Size, Advice);
}

} // namespace

void MemorySnapshot::Unmap::operator()(char *Start) const {
  munmap(Start, Size);
}

MemorySnapshot::MemorySnapshot(const Range &Scratch)
    : Ignored(Scratch), Before(readMappings("/proc/self/smaps")) {
  requireCarriable(Before);
  for (const FoundMapping &Each : Before) {
    advise(Each.Saved, MADV_DONTFORK, MADV_DOFORK);
    advise(Each.Saved, MADV_WIPEONFORK, MADV_KEEPONFORK);
  }
}

void MemorySnapshot::restoreAdvice() const {
  for (const FoundMapping &Each : Before)
    for (const int Advice : {MADV_DONTFORK, MADV_WIPEONFORK})
      advise(Each.Saved, Advice, Advice);
}

void MemorySnapshot::settle() {
  const std::vector<FoundMapping> Found =
      readMappings(Copy.directory() + "/maps");
  requireCarriable(Found);
  // Mappings that differed only in their advice have been joined, and are
  // parted again. The stack may have grown.
  auto Old = Before.begin();
  for (FoundMapping Rest : Found)
    while (Rest.Saved.Size != 0) {
      FoundMapping &Next = Mappings.emplace_back(Rest);
      SavedMapping &Saved = Next.Saved;
      while (Old != Before.end() &&
             Old->Saved.Start + Old->Saved.Size <= Saved.Start)
        ++Old;
      if (Old != Before.end() && Old->Saved.Start < Saved.Start + Saved.Size) {
        const uint64_t OldEnd = Old->Saved.Start + Old->Saved.Size;
        if (std::next(Old) != Before.end() &&
            std::next(Old)->Saved.Start == OldEnd &&
            std::next(Old)->Saved.Advice != Old->Saved.Advice)
          Saved.Size = std::min(Saved.Size, OldEnd - Saved.Start);
        Saved.Advice = Old->Saved.Advice;
        Saved.GrowsDown = Old->Saved.GrowsDown;
        Next.IsUntouched = Old->IsUntouched && Saved.Access == PROT_NONE &&
                           Old->Saved.Access == PROT_NONE &&
                           holds({Old->Saved.Start, Old->Saved.Size},
                                 {Saved.Start, Saved.Size});
      }
      Rest.Saved.Start += Saved.Size;
      Rest.Saved.Offset += Saved.Size;
      Rest.Saved.Size -= Saved.Size;
    }

  std::vector<char> Buffer(MaxBlobSize);
  for (const FoundMapping &Each : Mappings) {
    const SavedMapping &Saved = Each.Saved;
    if (Saved.Kind != Backing::Shared)
      continue;
    void *const Start =
        mmap(nullptr, Saved.Size, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(Start != MAP_FAILED, "copy", Saved.Path);
    std::unique_ptr<char, Unmap> Kept(static_cast<char *>(Start), {Saved.Size});
    for (uint64_t Done = 0; Done < Saved.Size; Done += MaxBlobSize) {
      const uint64_t Size = std::min<uint64_t>(MaxBlobSize, Saved.Size - Done);
      Copy.read({Saved.Start + Done, Size}, isReadable(Saved), Buffer.data());
      for (uint64_t Page = 0; Page < Size; Page += HostPageSize)
        if (!isZeroPage(&Buffer[Page]))
          std::memcpy(Kept.get() + Done + Page, &Buffer[Page], HostPageSize);
    }
    Shared.emplace(Saved.Start, std::move(Kept));
  }
}

void MemorySnapshot::readPages(const Range &Pages, bool IsReadable, char *Out) {
  if (const auto *const Below = entryAtOrBelow(Shared, Pages.Start);
      Below && Pages.Start - Below->first < Below->second.get_deleter().Size)
    std::memcpy(Out, Below->second.get() + (Pages.Start - Below->first),
                Pages.Size);
  else
    Copy.read(Pages, IsReadable, Out);
}

std::vector<PageWindow> MemorySnapshot::candidatesIn(const FoundMapping &Found,
                                                     int PageMap) const {
  const SavedMapping &Saved = Found.Saved;
  std::vector<PageWindow> Windows;
  if (Saved.Kind >= Backing::SharedFile || Found.IsScratch ||
      (Found.IsUntouched && !Found.IsWhole))
    return Windows;
  const uint64_t Count = Saved.Size / HostPageSize;
  std::vector<uint64_t> Entries(std::min<uint64_t>(Count, 1 << 16));
  for (uint64_t Page = 0; Page < Count; ++Page) {
    const uint64_t Address = Saved.Start + Page * HostPageSize;
    if (const size_t Size =
            std::min<uint64_t>(Entries.size(), Count - Page) * sizeof(uint64_t);
        Page % Entries.size() == 0)
      require(pread(PageMap, Entries.data(), Size,
                    static_cast<off_t>(Address / HostPageSize *
                                       sizeof(uint64_t))) ==
                  static_cast<ssize_t>(Size),
              "read", "pagemap");
    if (!(Found.IsWhole || isOwnPage(Entries[Page % Entries.size()])) ||
        holds(Ignored, Address))
      continue;
    if (const uint64_t Start = Address - Address % MaxBlobSize;
        Windows.empty() || Windows.back().Start != Start)
      Windows.push_back({Start, std::vector<uint64_t>(PagesPerWindow / 64)});
    setPage(Windows.back(), Address, true);
  }
  return Windows;
}

std::vector<SavedMapping> MemorySnapshot::addTo(BlobWriter &Out) {
  const Traced Scope("read host memory");
  const Descriptor PageMap(Copy.directory() + "/pagemap", O_RDONLY);
  std::vector<SavedMapping> Described;
  std::vector<size_t> Owners;
  for (const FoundMapping &Each : Mappings) {
    for (PageWindow &Window : candidatesIn(Each, PageMap.get())) {
      Stored.push_back(std::move(Window));
      Owners.push_back(Described.size());
    }
    Described.push_back(Each.Saved);
  }

  std::vector<Digest> Contents(Stored.size());
  withBounceBuffers(Stored.size(), [&](size_t Index, char *Slot) {
    const SavedMapping &Owner = Described[Owners[Index]];
    const bool DropsZeros = Owner.Kind != Backing::PrivateFile;
    char *End = Slot;
    forEachStretch(PageWindow(Stored[Index]), [&](const Range &Pages) {
      const char *const First = End;
      readPages(Pages, isReadable(Owner), End);
      for (uint64_t Offset = 0; Offset < Pages.Size; Offset += HostPageSize)
        if (DropsZeros && isZeroPage(First + Offset))
          setPage(Stored[Index], Pages.Start + Offset, false);
        else
          std::memmove(std::exchange(End, End + HostPageSize), First + Offset,
                       HostPageSize);
    });
    Contents[Index] = digestOf(Slot, End - Slot);
  });

  for (size_t Index = 0; Index < Stored.size(); ++Index)
    if (const uint64_t Size = storedBytesOf(Stored[Index])) {
      Out.add(*this, {Index, Size}, Contents[Index], true);
      Described[Owners[Index]].Windows.push_back(Stored[Index]);
    }
  return Described;
}

void MemorySnapshot::fetch(const std::vector<Range> &Pieces, char *Slot) {
  for (const Range &Piece : Pieces)
    forEachStretch(Stored[Piece.Start], [&](const Range &Pages) {
      readPages(Pages, false, std::exchange(Slot, Slot + Pages.Size));
    });
}

std::vector<uint64_t>
MemorySnapshot::setAside(const std::vector<Range> &Pieces) {
  std::vector<uint64_t> Starts;
  Starts.reserve(Pieces.size());
  for (const Range &Piece : Pieces)
    Starts.push_back(Piece.Start);
  return Starts;
}

} // namespace cuint
