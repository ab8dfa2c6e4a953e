#include "process/PipeLog.h"

#include "process/InputDigests.h"
#include "support/Algorithms.h"

namespace cuint {

PipeLog::Pipe &PipeLog::pipeOf(uint64_t Inode) {
  const auto Known =
      std::find_if(Pipes.rbegin(), Pipes.rend(),
                   [&](const Pipe &Each) { return Each.Inode == Inode; });
  if (Known != Pipes.rend())
    return *Known;
  Pipes.emplace_back().Inode = Inode;
  return Pipes.back();
}

void PipeLog::noteRead(uint64_t Inode, std::string_view Bytes,
                       uint64_t Reader) {
  Pipe &Source = pipeOf(Inode);
  Source.Readers.insert(Reader);
  absorb(Source.Content, Source.Undigested += Bytes, false);
}

std::set<uint64_t> PipeLog::readers() const {
  std::set<uint64_t> All;
  for (const Pipe &Each : Pipes)
    All.insert(Each.Readers.begin(), Each.Readers.end());
  return All;
}

Digest PipeLog::digest(const std::vector<uint64_t> &OwnReaders) const {
  const auto IsOwn = [&](uint64_t Each) { return isAmong(Each, OwnReaders); };
  Digest All;
  for (Pipe Each : Pipes)
    if (Each.HasPath ? !Each.Readers.empty() : anyOf(Each.Readers, IsOwn)) {
      absorb(Each.Content, Each.Undigested, true);
      All = chain(All, Each.Content);
    }
  return All;
}

} // namespace cuint
