#include "resume/common/SourceScan.h"

#include "support/ThreadPool.h"
#include "support/Trace.h"

#include <cstring>

namespace cuint {
namespace {

/// Rows longer than this are digested in pieces. This is part of the format.
constexpr uint64_t LongestWholeRow = 4 << 20;

/// Whether a word is from Lowest up to 2^48, going by its upper half. It has no
/// branch, so that it is vectorised.
bool hasHighWord(std::string_view Bytes, uint64_t Lowest) {
  const uint32_t Least = Lowest >> 32;
  const uint32_t Span = (1U << 16) - Least;
  uint32_t Found = 0;
  for (size_t Word = 0; Word < Bytes.size() / sizeof(uint64_t); ++Word) {
    uint32_t Upper = 0;
    std::memcpy(&Upper, &Bytes[Word * sizeof(uint64_t) + sizeof Upper],
                sizeof Upper);
    Found |= Upper - Least < Span ? 1 : 0;
  }
  return Found != 0;
}

} // namespace

SourceScan::SourceScan(const Transfer &Upload, uint64_t Lowest,
                       const std::function<void()> &Meanwhile) {
  const bool InPieces = Upload.RowBytes > LongestWholeRow;
  const bool IsOneRow = sizeOf(Upload) == Upload.RowBytes;
  // Words are aligned as the device will have them.
  if (!IsOneRow || startOf(Upload.To) % sizeof(uint64_t) != 0)
    Lowest = UINT64_MAX;
  if (Meanwhile && !(InPieces && IsOneRow))
    Meanwhile();
  forEachRow(Upload, [&](uint64_t, uint64_t Source) {
    const std::string_view Row(pointerTo<char>(Source), Upload.RowBytes);
    Content =
        chain(Content, InPieces ? scanLargeRow(Row, Lowest,
                                               IsOneRow ? Meanwhile : nullptr)
                                : digestOf(Row));
  });
}

Digest SourceScan::scanLargeRow(std::string_view Row, uint64_t Lowest,
                                const std::function<void()> &Meanwhile) {
  const Traced Scope("digest an upload");
  std::vector<Digest> Digests((Row.size() + PieceSize - 1) / PieceSize);
  if (Lowest >> 48 == 0)
    Doubtful.resize(Digests.size());
  parallelFor(
      Digests.size(), usableCores(),
      [&](size_t Index, unsigned) {
        const std::string_view Piece = Row.substr(Index * PieceSize, PieceSize);
        Digests[Index] = digestOf(Piece);
        for (size_t Part = 0;
             !Doubtful.empty() && Part * PartSize < Piece.size(); ++Part)
          Doubtful[Index][Part] =
              hasHighWord(Piece.substr(Part * PartSize, PartSize), Lowest);
      },
      Meanwhile);
  return digestOf(Digests.data(), Digests.size() * sizeof(Digest));
}

void SourceScan::forEachDoubtfulPart(
    const Transfer &Upload,
    const std::function<void(std::string_view, uint64_t)> &Visit) const {
  forEachRow(Upload, [&](uint64_t To, uint64_t From) {
    const std::string_view Row(pointerTo<char>(From), Upload.RowBytes);
    if (Doubtful.empty())
      return Visit(Row, To);
    for (uint64_t Offset = 0; Offset < Row.size(); Offset += PartSize)
      if (Doubtful[Offset / PieceSize][Offset % PieceSize / PartSize])
        Visit(Row.substr(Offset, PartSize), To + Offset);
  });
}

} // namespace cuint
