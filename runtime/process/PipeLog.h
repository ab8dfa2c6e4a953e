// What a set-up has read from pipes, as from popen() or a FIFO. Nothing tells
// where those bytes have come from, so a jump needs the same bytes.
//
// How far stdio reads ahead depends on the writer's timing. So a pipe that is
// not read to its end must match only as far as both runs have read it.
#ifndef CUINT_PROCESS_PIPELOG_H
#define CUINT_PROCESS_PIPELOG_H

#include "store/ProcessState.h"

#include <set>
#include <string_view>
#include <thread>

namespace cuint {

class PipeLog {
public:
  /// The program has opened that pipe by a path. It is then an input even if a
  /// library such as zlib reads it.
  void noteOpened(uint64_t Inode) { pipeOf(Inode).HasPath = true; }
  /// The code at Reader has taken the Bytes, or with none has found the end.
  void noteRead(uint64_t Inode, std::string_view Bytes, uint64_t Reader);
  std::set<uint64_t> readers() const;
  /// Covers the pipes that have a path or one of the OwnReaders. The others are
  /// those with which the libraries of CUDA and MPI wake their threads.
  PipeInputs describe(const std::vector<uint64_t> &OwnReaders) const;

private:
  struct Pipe {
    uint64_t Inode = 0;
    bool HasPath = false;
    std::set<uint64_t> Readers;
    std::thread::id Thread;
    PipeInput Content;
  };
  Pipe &pipeOf(uint64_t Inode);

  /// These are in the order of their first use.
  std::vector<Pipe> Pipes;
};

/// With MaySkip, either run may have further pipes.
bool haveSameBytes(const PipeInputs &Then, const PipeInputs &Now,
                   bool MaySkip = false);

} // namespace cuint

#endif // CUINT_PROCESS_PIPELOG_H
