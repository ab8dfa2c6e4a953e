// The state that a loop can carry in the C and C++ libraries, where the program
// cannot name it.
#ifndef CUINT_RESUME_MARKS_STANDARDLIBRARIES_H
#define CUINT_RESUME_MARKS_STANDARDLIBRARIES_H

#include "store/Checkpoint.h"

#include <ostream>
#include <sys/types.h>

namespace cuint {

/// Returns the memory that changes as the program reads from a pipe, or through
/// a buffer of std::cin's own. A jump could not skip that input.
std::vector<Range> placesThatCannotBeSet();

class StandardLibraries {
public:
  /// Call it at the first mark, with the program's own output streams.
  void begin(std::vector<std::ostream *> Own);
  LibraryState describe() const;
  /// Throws Refusal.
  void restore(const LibraryState &Saved) const;

private:
  /// A file that the set-up has left open for reading.
  struct Input {
    int Descriptor;
    ino_t Inode;
    std::string Path;
    FileOffset Start;
    bool IsWritable;
    /// The set-up has left it in the middle of reading.
    bool WasRead;
  };

  std::vector<Input> Inputs;
  std::vector<std::ostream *> Streams;
  bool UsesRandom48 = false;
};

} // namespace cuint

#endif // CUINT_RESUME_MARKS_STANDARDLIBRARIES_H
