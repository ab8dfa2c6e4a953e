#include "store/Checkpoint.h"

#include "store/Encoding.h"

#include <algorithm>

namespace cuint {
namespace {

// The only way of resuming in this format version.
constexpr uint64_t Redo = 1;

void describeKind(Encoder &Code, StepKind Kind) {
  Code.field(static_cast<uint64_t>(Kind));
}

void describeKind(Decoder &Code, StepKind &Kind) {
  Kind = static_cast<StepKind>(Code.number());
}

template <typename Coder, typename Data>
void describeCheckpoint(Coder &Code, Data &Saved) {
  const auto Field = [&](auto &Item) { Code.field(Item); };
  const auto StepFields = [&](auto &Item) {
    describeKind(Code, Item.Kind);
    Code.field(Item.Size);
    Code.field(Item.Target);
    Code.field(Item.Code);
    Code.field(Item.Content);
  };
  Code.field(Saved.Program);
  Code.field(Saved.Kernel);
  Code.field(Saved.Site);
  Code.field(Saved.Past.Length);
  Code.list(Saved.Past.FirstSteps, StepFields);
  Code.field(Saved.Past.AllSteps);
  Code.field(Saved.Past.Hints);
  StepFields(Saved.Launch);
  Code.list(Saved.Arguments, Field);
  Code.field(Saved.Blocks);
  Code.field(Saved.BlocksDone);
  Code.field(Saved.WorkNanoseconds);
  Code.field(Saved.Layout);
  Code.list(Saved.ChunksBefore, Field);
  Code.list(Saved.MovingWords, [&](auto &Item) {
    Code.field(Item.Place);
    Code.field(Item.Value);
    Code.field(Item.Meaning);
  });
  Code.list(Saved.StoredChunks, Field);
  Code.field(Saved.BoundAddresses);
}

} // namespace

std::string encode(const Checkpoint &Saved) {
  Encoder Code;
  Code.field(Redo);
  describeCheckpoint(Code, Saved);
  return Code.bytes();
}

Checkpoint decodeCheckpoint(std::string_view Bytes) {
  Decoder Code(Bytes);
  if (Code.number() != Redo)
    throw Failure("it resumes in a way that this program does not know");
  Checkpoint Saved;
  describeCheckpoint(Code, Saved);
  Code.finish();
  const auto Exists = [&](uint64_t Chunk) {
    return Chunk < Saved.ChunksBefore.size();
  };
  if (Saved.BlocksDone > Saved.Blocks ||
      Saved.Past.FirstSteps.size() > Saved.Past.Length ||
      !std::all_of(Saved.StoredChunks.begin(), Saved.StoredChunks.end(),
                   Exists))
    throw Failure("its description contradicts itself");
  return Saved;
}

} // namespace cuint
