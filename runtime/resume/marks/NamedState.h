// The host memory that a program with marks hands from one trip to the next.
#ifndef CUINT_RESUME_MARKS_NAMEDSTATE_H
#define CUINT_RESUME_MARKS_NAMEDSTATE_H

#include "resume/marks/RelocationTable.h"

namespace cuint {

class NamedState {
public:
  /// Adds a piece. Throws Failure for bad Bytes, or a Name that is taken.
  void add(const std::string &Name, const Range &Bytes);
  std::vector<StateName> names() const;
  std::vector<Range> ranges() const;
  /// Returns the name of the piece that holds Address, or "".
  std::string nameAt(uint64_t Address) const;
  bool covers(const Range &Bytes) const;
  Digest digest() const;
  void addTo(RelocationTable &FirstMark) const;
  /// Returns the words of the state that point into the arena, sorted.
  std::vector<uint64_t> devicePointers() const;

  /// Copies the state, so that save() writes it as it is now.
  void copy();
  /// Has save() write the live state, for a program that waits meanwhile.
  void dropCopy();
  /// Adds the state to Out. Returns the name of a piece with an address that a
  /// rerun cannot put right, or else "".
  std::string save(const RelocationTable &FirstMark, BlobWriter &Out,
                   std::vector<Relocation> &Words) const;
  /// Loads the state from the generation's first blobs.
  void restore(RelocationTable &FirstMark, const Generation &From,
               const std::vector<Relocation> &Words);

private:
  struct Piece {
    std::string Name;
    Range Bytes;
    std::string Copy;
  };

  template <typename Callable> void forEachChunk(Callable Visit) const;

  std::vector<Piece> Pieces;
};

} // namespace cuint

#endif // CUINT_RESUME_MARKS_NAMEDSTATE_H
