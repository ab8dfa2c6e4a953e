#include "device/Loader.h"

#include "store/Checkpoint.h"
#include "support/Trace.h"

namespace cuint {
namespace {

/// The system's cache serves a smaller checkpoint as well.
constexpr uint64_t WorthPreloading = 16 << 20;

/// Estimates what the rerun will allocate. Returns nothing unless the runtime
/// will see all allocations, and so can make way for them.
std::optional<uint64_t> demandOf(const Generation &From, uint64_t Stored) {
  Checkpoint Saved;
  bestEffort([&] { Saved = decodeCheckpoint(From); });
  if (!wayOf<ForwardState>(Saved) || gpusOf(Saved).Devices.size() != 1)
    return std::nullopt;
  for (const ChunkImage &Chunk : gpusOf(Saved).Devices.front().Chunks)
    Stored += Chunk.Source == ChunkSource::Blob ? 0 : MaxBlobSize;
  return Stored;
}

} // namespace

size_t Loader::preload(const Generation &From, BlobTaker &Take) {
  release();
  uint64_t Stored = 0;
  for (const Blob &Part : From.Blobs)
    Stored += Part.Size;
  const std::optional<uint64_t> Demand =
      Stored >= WorthPreloading ? demandOf(From, Stored) : std::nullopt;
  if (!Demand)
    return 0;
  const uint64_t Spare = Gpu.spare().available();
  const uint64_t Room = Spare - std::min(Spare, *Demand);
  uint64_t Size = 0;
  Offsets.clear();
  for (const Blob &Part : From.Blobs) {
    if (Size + Part.Size > Room)
      break;
    Offsets.push_back(Size);
    Size += roundedToBlocks(Part.Size);
  }
  Preloaded = Gpu.spare().borrow(Size);
  if (!Preloaded)
    return 0;
  PreloadedNumber = From.Number;
  IsSpoilt = false;
  Take = [this, &From](const std::vector<LoadedBlob> &Blobs, char *Slot) {
    std::vector<Move> Moves;
    Moves.reserve(Blobs.size());
    for (const auto &[Index, Bytes] : Blobs)
      Moves.push_back({Preloaded->Start + Offsets[Index], addressOf(Bytes),
                       From.Blobs[Index].Size});
    if (!bestEffort([&] { Copies.copy(CopyStream::ToDevice, Moves, Slot); }))
      IsSpoilt = true;
  };
  return Offsets.size();
}

void Loader::load(const Generation &From,
                  const std::vector<Placement> &Wanted) {
  const Traced Scope("load");
  const size_t AtHand = Preloaded && !IsSpoilt && PreloadedNumber == From.Number
                            ? Offsets.size()
                            : 0;
  std::vector<Move> OnDevice;
  std::vector<size_t> OnDisk;
  std::vector<uint64_t> Targets(From.Blobs.size());
  for (const auto &[Chunk, Index] : Wanted) {
    blobOf(From, Index, Chunk.Size);
    Targets[Index] = Chunk.Start;
    if (Index < AtHand)
      OnDevice.push_back(
          {Chunk.Start, Preloaded->Start + Offsets[Index], Chunk.Size});
    else
      OnDisk.push_back(Index);
  }
  Scanner.copy(OnDevice);
  readBlobs(From, std::move(OnDisk), false,
            [&](const std::vector<LoadedBlob> &Blobs, char *Slot) {
              std::vector<Move> Moves;
              Moves.reserve(Blobs.size());
              for (const auto &[Index, Bytes] : Blobs)
                Moves.push_back(
                    {Targets[Index], addressOf(Bytes), From.Blobs[Index].Size});
              Copies.copy(CopyStream::ToDevice, Moves, Slot);
            });
  requireContents(From, Wanted);
}

// The checksums cover the way from the saving host to this one. This covers the
// rest, from the one GPU to the other.
void Loader::requireContents(const Generation &From,
                             const std::vector<Placement> &Loaded) {
  std::vector<Range> Chunks;
  std::vector<Digest> Expected;
  for (const auto &[Chunk, Index] : Loaded)
    if (Arena::contains(Chunk.Start) && From.Blobs[Index].Content != Digest{}) {
      Chunks.push_back(Chunk);
      Expected.push_back(From.Blobs[Index].Content);
    }
  if (Scanner.scan(Chunks).Digests != Expected)
    throw Failure(
        "a chunk of device memory is not as it was when it was saved");
}

} // namespace cuint
