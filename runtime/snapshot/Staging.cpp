#include "snapshot/Staging.h"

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
  Copies.download(Moves, Slot);
}

Digest Staging::contentOf(std::string_view Bytes) const {
  return surveyOnHost({}, {addressOf(Bytes.data()), Bytes.size()}).Content;
}

void Staging::prepare() {
  if (LastSize > StandingSize)
    Stage = Gpu.spare().borrow(LastSize + LastSize / 4);
}

Range Staging::findRoom(uint64_t Size) {
  if (Stage && Stage->Size >= Size)
    return *Stage;
  Stage.reset();
  if (Size > StandingSize && !(Stage = Gpu.spare().borrow(Size)))
    Stage = Gpu.spare().borrow(std::min(Size, Gpu.spare().available()));
  return Stage ? *Stage : Range{Standing.address(), StandingSize};
}

std::vector<uint64_t> Staging::setAside(const std::vector<Range> &Pieces) {
  const Traced Scope("stage");
  const ContextScope Current(Gpu.context());
  InUse = true;
  LastSize = 0;
  for (const Range &Piece : Pieces)
    LastSize += roundedToBlocks(Piece.Size);
  const Range Room = findRoom(LastSize);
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
