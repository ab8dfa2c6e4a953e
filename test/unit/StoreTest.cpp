#include "store/Store.h"
#include "store/Checkpoint.h"

#include <gtest/gtest.h>
#include <map>

using namespace cuint;

namespace {

/// A directory that can fail any operation, and forget what was not synced.
struct Disk {
  struct Contents {
    std::string Now;
    std::string Synced;
  };
  using Names = std::map<std::string, std::shared_ptr<Contents>>;

  Names Now;
  Names Synced;
  /// Operations until one fails; negative for never.
  int Fuse = -1;
  /// The failure is for good, as when the power goes.
  bool StaysDown = false;
};

void operate(Disk &Drive) {
  if (Drive.Fuse > 0) {
    --Drive.Fuse;
  } else if (Drive.Fuse == 0) {
    Drive.Fuse = Drive.StaysDown ? 0 : -1;
    throw Failure("injected");
  }
}

class FakeFile final : public File {
public:
  FakeFile(Disk &Where, std::shared_ptr<Disk::Contents> What)
      : Drive(Where), Bytes(std::move(What)) {}
  uint64_t size() override { return Bytes->Now.size(); }
  void read(uint64_t Offset, void *Data, size_t Size) override {
    if (Offset + Size > size())
      throw Failure("cut short");
    Bytes->Now.copy(static_cast<char *>(Data), Size, Offset);
  }
  void append(const void *Data, size_t Size) override {
    operate(Drive);
    Bytes->Now.append(static_cast<const char *>(Data), Size);
  }
  void sync() override {
    operate(Drive);
    Bytes->Synced = Bytes->Now;
  }

private:
  Disk &Drive;
  std::shared_ptr<Disk::Contents> Bytes;
};

class FakeFileSystem final : public FileSystem {
public:
  explicit FakeFileSystem(Disk &Where) : Drive(Where) {}
  std::vector<std::string> list() override {
    operate(Drive);
    std::vector<std::string> Names;
    Names.reserve(Drive.Now.size());
    for (const auto &Entry : Drive.Now)
      Names.push_back(Entry.first);
    return Names;
  }
  std::unique_ptr<File> create(const std::string &Name) override {
    operate(Drive);
    EXPECT_TRUE(
        Drive.Now.emplace(Name, std::make_shared<Disk::Contents>()).second);
    return open(Name);
  }
  std::unique_ptr<File> open(const std::string &Name) override {
    if (Drive.Now.count(Name) == 0)
      throw Failure("no such file");
    return std::make_unique<FakeFile>(Drive, Drive.Now[Name]);
  }
  void rename(const std::string &From, const std::string &To) override {
    operate(Drive);
    Drive.Now[To] = Drive.Now.at(From);
    Drive.Now.erase(From);
  }
  void remove(const std::string &Name) override {
    operate(Drive);
    Drive.Now.erase(Name);
  }
  void syncNames() override {
    operate(Drive);
    Drive.Synced = Drive.Now;
  }
  bool tryLock(const std::string & /*Name*/) override { return true; }

private:
  Disk &Drive;
};

Store storeOn(Disk &Drive) {
  setLogLevel(LogLevel::Quiet);
  return Store(std::make_unique<FakeFileSystem>(Drive));
}

void commit(Store &Target, const std::string &Label) {
  Target.commit([&](BlobWriter &Out) {
    Out.add("first", 5);
    Out.add(Label.data(), Label.size());
    return Label;
  });
}

std::string newestLabel(Disk &Drive) {
  const std::optional<Generation> Newest = storeOn(Drive).loadNewest();
  if (!Newest)
    return "";
  std::string Blob(Newest->description().size(), '\0');
  Newest->read(1, Blob.data(), Blob.size());
  EXPECT_EQ(Blob, Newest->description());
  return Blob;
}

/// Commits "a" and "b", then tries "c" with the fuse lit. True if that worked.
bool commitUnderFire(Disk &Drive, int Fuse) {
  Store Target = storeOn(Drive);
  commit(Target, "a");
  commit(Target, "b");
  Drive.Fuse = Fuse;
  try {
    commit(Target, "c");
    return true;
  } catch (const Failure &) {
    return false;
  }
}

TEST(Store, KeepsTwoGenerations) {
  Disk Drive;
  EXPECT_EQ(newestLabel(Drive), "");
  ASSERT_TRUE(commitUnderFire(Drive, -1));
  EXPECT_EQ(newestLabel(Drive), "c");
  EXPECT_EQ(Drive.Now.size(), 4U);
  Drive.Now.erase("cuint-000000000003.data");
  EXPECT_EQ(newestLabel(Drive), "b");
}

TEST(Store, SurvivesTheFailureOfEachOperation) {
  int Failures = 0;
  for (int Fuse = 0; Fuse < 30; ++Fuse) {
    Disk Drive;
    const bool Committed = commitUnderFire(Drive, Fuse);
    Drive.Fuse = -1;
    Failures += Committed ? 0 : 1;
    EXPECT_EQ(newestLabel(Drive), Committed ? "c" : "b") << Fuse;
  }
  EXPECT_GE(Failures, 10);
}

TEST(Store, SurvivesPowerLossAtEachOperation) {
  for (const bool NamesReachedTheDisk : {false, true})
    for (int Fuse = 0; Fuse < 30; ++Fuse) {
      Disk Drive;
      Drive.StaysDown = true;
      const bool Committed = commitUnderFire(Drive, Fuse);
      Drive.Fuse = -1;
      if (!NamesReachedTheDisk)
        Drive.Now = Drive.Synced;
      for (const auto &Entry : Drive.Now)
        Entry.second->Now = Entry.second->Synced;
      const std::string Label = newestLabel(Drive);
      EXPECT_TRUE(Label == "c" || (Label == "b" && !Committed)) << Fuse;

      Store Next = storeOn(Drive);
      commit(Next, "d");
      EXPECT_EQ(newestLabel(Drive), "d");
    }
}

TEST(Store, NoticesEveryFlippedByteAndTruncation) {
  Disk Drive;
  Store Target = storeOn(Drive);
  commit(Target, "only");
  ASSERT_EQ(Drive.Now.size(), 2U);
  for (const auto &[Name, File] : Drive.Now) {
    for (size_t Index = 0; Index < File->Synced.size(); ++Index) {
      File->Now = File->Synced;
      File->Now[Index] ^= 0x10;
      EXPECT_THROW(newestLabel(Drive), Failure) << Name << Index;
      File->Now.resize(Index);
      EXPECT_THROW(newestLabel(Drive), Failure) << Name << Index;
    }
    File->Now = File->Synced;
  }
}

TEST(Store, RefusesANewerFormatRatherThanGoBack) {
  Disk Drive;
  ASSERT_TRUE(commitUnderFire(Drive, -1));
  std::string &Manifest = Drive.Now.at("cuint-000000000003.manifest")->Now;
  Manifest.resize(Manifest.size() - sizeof(Digest));
  Manifest[8] = 2;
  const Digest Checksum = digestOf(Manifest);
  Manifest.append(reinterpret_cast<const char *>(&Checksum), sizeof Checksum);
  try {
    ADD_FAILURE() << "loaded " << newestLabel(Drive);
  } catch (const Failure &Error) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "format version 2", Error.what());
  }
}

TEST(Checkpoint, DecodesWhatItEncodesAndNoPartOfIt) {
  Checkpoint Saved;
  Saved.Kernel = "step";
  Saved.Past = {3, {{StepKind::Upload, 1, 2, 3, {4, 5}}}, {6, 7}, {8, 9}};
  Saved.ChunksBefore.resize(2);
  Saved.StoredChunks = {1};
  const std::string Bytes = encode(Saved);
  EXPECT_EQ(decodeCheckpoint(Bytes).Past.FirstSteps.at(0).Content.High, 5U);
  EXPECT_EQ(encode(decodeCheckpoint(Bytes)), Bytes);
  for (size_t Size = 0; Size < Bytes.size(); ++Size)
    EXPECT_THROW(decodeCheckpoint(Bytes.substr(0, Size)), Failure);
  Saved.StoredChunks = {2};
  EXPECT_THROW(decodeCheckpoint(encode(Saved)), Failure);
}

} // namespace
