#include "process/PipeLog.h"

#include "support/Algorithms.h"

namespace cuint {
namespace {

/// This is more than a stream reads ahead.
constexpr size_t PipeBlock = 64 << 10;

/// Moves a block, or what there is of one, from the tail into the head.
void digestBlock(PipeInput &Pipe) {
  const std::string_view Block =
      std::string_view(Pipe.Tail).substr(0, PipeBlock);
  Pipe.Head = chain(Pipe.Head, digestOf(Block));
  Pipe.HeadSize += Block.size();
  Pipe.Tail.erase(0, PipeBlock);
}

bool isSamePipe(PipeInput A, PipeInput B) {
  PipeInput &Shorter = A.HeadSize < B.HeadSize ? A : B;
  while (A.HeadSize != B.HeadSize && !Shorter.Tail.empty())
    digestBlock(Shorter);
  const size_t Common = std::min(A.Tail.size(), B.Tail.size());
  return A.HasEnded == B.HasEnded && A.Head == B.Head &&
         A.Tail.compare(0, Common, B.Tail, 0, Common) == 0;
}

} // namespace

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
  Source.Thread = std::this_thread::get_id();
  PipeInput &Content = Source.Content;
  Content.Tail += Bytes;
  Content.HasEnded = Bytes.empty();
  while (Content.Tail.size() >= (Content.HasEnded ? 1 : 2 * PipeBlock))
    digestBlock(Content);
  if (Content.HasEnded)
    Content.Tail.shrink_to_fit();
}

std::set<uint64_t> PipeLog::readers() const {
  std::set<uint64_t> All;
  for (const Pipe &Each : Pipes)
    All.insert(Each.Readers.begin(), Each.Readers.end());
  return All;
}

PipeInputs PipeLog::describe(const std::vector<uint64_t> &OwnReaders) const {
  const auto IsOwn = [&](uint64_t Each) { return isAmong(Each, OwnReaders); };
  PipeInputs Inputs;
  std::set<std::thread::id> Threads;
  for (const Pipe &Each : Pipes)
    if (Each.HasPath ? !Each.Readers.empty() : anyOf(Each.Readers, IsOwn)) {
      Inputs.Pipes.push_back(Each.Content);
      Threads.insert(Each.Thread);
    }
  Inputs.HaveAnyOrder = Threads.size() > 1;
  return Inputs;
}

bool haveSameBytes(const PipeInputs &Then, const PipeInputs &Now,
                   bool MaySkip) {
  if (!MaySkip && Then.Pipes.size() != Now.Pipes.size())
    return false;
  std::vector<PipeInput> Fewer = Then.Pipes;
  std::vector<PipeInput> More = Now.Pipes;
  if (Fewer.size() > More.size())
    Fewer.swap(More);
  auto Next = More.begin();
  for (const PipeInput &Each : Fewer) {
    Next = std::find_if(
        Then.HaveAnyOrder || Now.HaveAnyOrder ? More.begin() : Next, More.end(),
        [&](const PipeInput &Other) { return isSamePipe(Each, Other); });
    if (Next == More.end())
      return false;
    Next = More.erase(Next);
  }
  return true;
}

} // namespace cuint
