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

std::vector<uint64_t> Staging::setAside(const std::vector<Range> &Pieces) {
  if (Pieces.empty())
    return {};
  const Traced Scope("stage");
  const ContextScope Current(Gpu.context());
  const uint64_t Room = Gpu.spare().available();
  std::vector<Move> Moves;
  Moves.reserve(Pieces.size());
  uint64_t Size = 0;
  for (const Range &Piece : Pieces) {
    if (Size + Piece.Size > Room)
      break;
    Moves.push_back({Size, Piece.Start, Piece.Size});
    Size += roundedToBlocks(Piece.Size);
  }
  if (!(Stage = Gpu.spare().borrow(Size)))
    Moves.clear();
  if (Moves.size() != Pieces.size())
    debug("the GPU has spare memory for " + std::to_string(Moves.size()) +
          " of " + std::to_string(Pieces.size()) +
          " chunks, and waits while the others are written");
  std::vector<uint64_t> Starts;
  Starts.reserve(Moves.size());
  for (Move &Each : Moves)
    Starts.push_back(Each.To += Stage->Start);
  Scanner.copy(Moves);
  return Starts;
}

} // namespace cuint
