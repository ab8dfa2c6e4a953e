// The description of a checkpoint, in the current format.
#include "store/Checkpoint.h"

#include <gtest/gtest.h>

using namespace cuint;

namespace {

Checkpoint decode(std::string Bytes) {
  Generation Loaded;
  Loaded.Description = std::move(Bytes);
  return decodeCheckpoint(Loaded);
}

ForwardState someGpus() {
  return {{9, 2, {}, {}, {4, 5}},
          {{1, {}, {{ChunkSource::Zeros, {3, 3}}}, {8}, {{16, 24}}}},
          {{9, {}}},
          {{1, 2}},
          {{7, {}}},
          {}};
}

RedoState someRedo() {
  RedoState Redo;
  Redo.ChunksBefore.resize(2);
  Redo.StoredChunks = {1};
  return Redo;
}

/// Returns a checkpoint of each origin with each way to catch up.
std::vector<Checkpoint> allKinds() {
  std::vector<Checkpoint> All;
  for (const auto &Way : std::vector<decltype(Checkpoint::CatchUp)>{
           std::monostate(), someGpus(), someRedo()}) {
    Checkpoint Saved;
    Saved.Past = {3, {}, {6, 7}, {8, 9}};
    Saved.Clocks = {{1, 2}};
    Saved.CatchUp = Way;
    All.push_back(Saved);
    MarkState &Mark = Saved.Mark.emplace();
    Mark.SetUp.Names = {{"step", 8}};
    if (!wayOf<ForwardState>(Saved)) {
      Mark.WhyNotReplayable = "a reason";
      Mark.Gpus = someGpus();
    }
    All.push_back(Saved);
  }
  All.emplace_back().CatchUp = RankList{{{1, 2}, {3, 4}}, true};
  return All;
}

TEST(Checkpoint, DecodesWhatItEncodesAndNoPartOfIt) {
  for (const Checkpoint &Saved : allKinds()) {
    const std::string Bytes = encode(Saved);
    const Checkpoint Back = decode(Bytes);
    EXPECT_EQ(Back.Past.Hints.High, Saved.Past.Hints.High);
    EXPECT_EQ(Back.CatchUp.index(), Saved.CatchUp.index());
    EXPECT_EQ(gpusOf(Back).Reached.Calls, gpusOf(Saved).Reached.Calls);
    EXPECT_EQ(encode(Back), Bytes);
    for (size_t Size = 0; Size < Bytes.size(); ++Size)
      EXPECT_THROW(decode(Bytes.substr(0, Size)), Failure) << Size;
  }
}

TEST(Checkpoint, RefusesAFieldOfALaterRelease) {
  std::string Bytes = encode({});
  // Before the zero that ends the fields, tag 99 with the value 1.
  Bytes.insert(Bytes.size() - 1, "\x63\x01");
  EXPECT_THROW(decode(Bytes), UnknownFormat);
}

TEST(Checkpoint, RefusesADescriptionThatContradictsItself) {
  Checkpoint Saved;
  Saved.CatchUp.emplace<RedoState>(someRedo()).StoredChunks = {2};
  EXPECT_THROW(encode(Saved), Failure);
  Saved.CatchUp.emplace<ForwardState>(someGpus()).Interrupted[0].Call = 10;
  EXPECT_THROW(encode(Saved), Failure);
}

} // namespace
