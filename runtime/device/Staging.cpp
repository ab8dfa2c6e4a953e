#include "device/Staging.h"

#include "support/Trace.h"

namespace cuint {

void Staging::fetch(const std::vector<Range> &Pieces, char *Slot) {
  std::vector<Move> Moves;
  Moves.reserve(Pieces.size());
  uint64_t To = addressOf(Slot);
  for (const Range &Piece : Pieces) {
    Moves.push_back({To, Piece.Start, Piece.Size});
    To += Piece.Size;
  }
  Copies.copy(CopyStream::ToHost, Moves, Slot);
}

Digest Staging::contentOf(std::string_view Bytes) const {
  return scanOnHost({}, {addressOf(Bytes.data()), Bytes.size()}).Content;
}

void Staging::prepare(uint64_t Most) {
  // A launch's mask comes on top.
  if (const uint64_t Guess = std::min(Most, LastSize.value_or(Most));
      Guess > StandingSize)
    findRoom(Guess + std::min(Guess / 4, 16 * StandingSize));
}

Range Staging::findRoom(uint64_t Size) {
  const uint64_t Held = Stage ? Stage->Size : 0;
  if (Size > std::max(Held, StandingSize))
    if (const uint64_t Spare = Gpu.spare().available(); Spare != 0) {
      Stage.reset();
      Stage = Gpu.spare().borrow(std::min(Size, Held + Spare));
    }
  return Stage ? *Stage : Range{Standing.address(), StandingSize};
}

std::vector<uint64_t> Staging::setAside(const std::vector<Range> &Pieces) {
  const Traced Scope("stage");
  const ContextScope Current(Gpu.context());
  InUse = true;
  uint64_t Size = 0;
  for (const Range &Piece : Pieces)
    Size += roundedToBlocks(Piece.Size);
  LastSize = Size;
  const Range Room = findRoom(Size);
  std::vector<Move> Moves;
  std::vector<uint64_t> Starts;
  Moves.reserve(Pieces.size());
  Starts.reserve(Pieces.size());
  uint64_t Next = Room.Start;
  for (const Range &Piece : Pieces) {
    if (!holds(Room, {Next, Piece.Size}))
      break;
    Moves.push_back({Next, Piece.Start, Piece.Size});
    Starts.push_back(Next);
    Next += roundedToBlocks(Piece.Size);
  }
  if (Moves.size() != Pieces.size())
    debug("the GPU has spare memory for " + std::to_string(Moves.size()) +
          " of " + std::to_string(Pieces.size()) +
          " chunks, and waits while the others are written");
  Scanner.copy(Moves);
  return Starts;
}

} // namespace cuint
