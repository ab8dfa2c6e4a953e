// The host memory that a program with marks hands from one trip to the next.
#ifndef CUINT_RESUME_MARKS_NAMEDSTATE_H
#define CUINT_RESUME_MARKS_NAMEDSTATE_H

#include "resume/marks/RelocationTable.h"

namespace cuint {

class NamedState {
public:
  /// Throws Failure if that is no memory, or the name is taken.
  void add(const std::string &Name, const Range &Bytes);
  std::vector<StateName> names() const;
  /// Empty if no piece holds it.
  std::string nameAt(uint64_t Address) const;
  bool covers(const Range &Bytes) const;
  Digest digest() const;
  void addTo(RelocationTable &FirstMark) const;
  /// The words in it that point into the arena, in order.
  std::vector<uint64_t> devicePointers() const;

  /// From now on, save() writes the state as it is now.
  void copy();
  /// For a program that waits while it is saved.
  void dropCopy();
  /// Returns the name of a piece that holds an address which a rerun cannot put
  /// right, or else nothing.
  std::string save(const RelocationTable &FirstMark, BlobWriter &Out,
                   std::vector<Relocation> &Words) const;
  /// From the first blobs.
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
