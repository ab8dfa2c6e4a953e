// What a set-up has read from pipes, as from popen() or a FIFO. Nothing tells
// where those bytes have come from, so a jump needs the same bytes.
#ifndef CUINT_PROCESS_PIPELOG_H
#define CUINT_PROCESS_PIPELOG_H

#include "support/Digest.h"

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace cuint {

class PipeLog {
public:
  /// The program has opened that pipe by a path. It is then an input even if a
  /// library such as zlib reads it.
  void noteOpened(uint64_t Inode) { pipeOf(Inode).HasPath = true; }
  /// Reader is the address of the code that has taken the Bytes.
  void noteRead(uint64_t Inode, std::string_view Bytes, uint64_t Reader);
  std::set<uint64_t> readers() const;
  /// Covers the pipes that have a path or one of the OwnReaders. The others are
  /// those with which the libraries of CUDA and MPI wake their threads.
  Digest digest(const std::vector<uint64_t> &OwnReaders) const;

private:
  struct Pipe {
    uint64_t Inode = 0;
    bool HasPath = false;
    std::set<uint64_t> Readers;
    Digest Content;
    /// The last bytes, which Content does not cover yet.
    std::string Undigested;
  };
  Pipe &pipeOf(uint64_t Inode);

  /// These are in the order of their first use.
  std::vector<Pipe> Pipes;
};

} // namespace cuint

#endif // CUINT_PROCESS_PIPELOG_H
