// A file system in memory, for the store's tests and its fuzzer.
#ifndef CUINT_TEST_UNIT_FAKEDISK_H
#define CUINT_TEST_UNIT_FAKEDISK_H

#include "store/Journal.h"

#include <algorithm>
#include <map>

namespace cuint {

/// A directory that can fail any operation, and forget what was not synced.
struct Disk {
  struct Contents {
    std::string Now;
    std::string Synced;
    /// The sizes of the discarded stretches, by their offsets.
    std::map<uint64_t, uint64_t> Holes;
    /// The FileState::Stamp, which only tests change.
    uint64_t Stamp = 0;
  };
  using Names = std::map<std::string, std::shared_ptr<Contents>>;

  Names Now;
  Names Synced;
  /// Operations until one fails; negative for never.
  int Fuse = -1;
  /// The failure is for good, as when the power goes.
  bool StaysDown = false;
  size_t Capacity = SIZE_MAX;
  /// Only a sync tells that the disk is full, as on NFS.
  bool FillsAtSync = false;
  /// The capacity is a quota, which room() does not know of.
  bool IsQuota = false;
  /// A sync fails, and zeroes what it should have written.
  bool SyncDropsBytes = false;
};

inline size_t bytesOn(const Disk &Drive) {
  size_t Total = 0;
  for (const auto &Entry : Drive.Now) {
    Total += Entry.second->Now.size();
    for (const auto &[Offset, Size] : Entry.second->Holes)
      Total -= Size;
  }
  return Total;
}

inline void operate(Disk &Drive) {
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
    operate(Drive);
    if (Offset > size() || Size > size() - Offset)
      throw Failure("cut short");
    Bytes->Now.copy(static_cast<char *>(Data), Size, Offset);
  }
  void write(uint64_t Offset, const void *Data, size_t Size) override {
    if (!Drive.FillsAtSync && Offset + Size > size() &&
        bytesOn(Drive) + (Offset + Size - size()) > Drive.Capacity)
      throw NoRoom("full");
    // A write that fails may have done half.
    const auto Put = [&](size_t Count) {
      Bytes->Now.resize(std::max<size_t>(size(), Offset + Count));
      Bytes->Now.replace(Offset, Count, static_cast<const char *>(Data), Count);
    };
    if (Drive.Fuse != 0 || !Drive.StaysDown)
      Put(Size / 2);
    operate(Drive);
    Put(Size);
  }
  void truncate(uint64_t Size) override {
    operate(Drive);
    Bytes->Now.resize(Size);
  }
  void discard(uint64_t Offset, uint64_t Size) override {
    Bytes->Now.replace(Offset, Size, Size, '\0');
    Bytes->Holes.erase(Bytes->Holes.lower_bound(Offset),
                       Bytes->Holes.lower_bound(Offset + Size));
    Bytes->Holes[Offset] = Size;
  }
  void sync() override {
    operate(Drive);
    if (Drive.FillsAtSync && bytesOn(Drive) > Drive.Capacity)
      throw NoRoom("full");
    if (Drive.SyncDropsBytes) {
      Bytes->Now =
          Bytes->Synced + std::string(size() - Bytes->Synced.size(), 0);
      throw Failure("injected");
    }
    Bytes->Synced = Bytes->Now;
  }
  bool stillHasItsName() override {
    return std::any_of(
        Drive.Now.begin(), Drive.Now.end(),
        [&](const auto &Entry) { return Entry.second == Bytes; });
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
  std::optional<FileState> stateOf(const std::string &Name) override {
    operate(Drive);
    const auto Found = Drive.Now.find(Name);
    if (Found == Drive.Now.end())
      return std::nullopt;
    return FileState{Found->second->Now.size(), Found->second->Stamp};
  }
  uint64_t room() override {
    return Drive.IsQuota || Drive.Capacity == SIZE_MAX
               ? uint64_t{1} << 60
               : Drive.Capacity - std::min(Drive.Capacity, bytesOn(Drive));
  }
  std::unique_ptr<File> create(const std::string &Name) override {
    operate(Drive);
    if (!Drive.Now.emplace(Name, std::make_shared<Disk::Contents>()).second)
      throw std::logic_error("the name is taken");
    return open(Name);
  }
  std::unique_ptr<File> open(const std::string &Name) override {
    operate(Drive);
    if (Drive.Now.count(Name) == 0)
      throw Failure("no such file");
    return std::make_unique<FakeFile>(Drive, Drive.Now[Name]);
  }
  std::unique_ptr<File> openToChange(const std::string &Name) override {
    return open(Name);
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
  bool tryLock(const std::string & /*Name*/) override {
    operate(Drive);
    return Locked = true;
  }
  bool hasLock() override { return Locked; }

private:
  Disk &Drive;
  bool Locked = false;
};

inline Store storeOn(Disk &Drive) {
  setLogLevel(LogLevel::Quiet);
  return Store(std::make_unique<FakeFileSystem>(Drive));
}

/// Saves those blobs, with the tapes of Log if there is one, and returns
/// the bytes written.
inline uint64_t commitBlobs(Store &Target, Journal *Log,
                            const std::vector<std::string> &Blobs,
                            const std::string &Description) {
  const Journal::Cut Tapes = Log ? Log->cut() : Journal::Cut{};
  const std::unique_ptr<BlobWriter> Out = Target.begin();
  Target.keepJournal(Tapes.Index.Number);
  for (const std::string &Each : Blobs)
    Out->add(Each);
  if (Log)
    Log->sync(Tapes);
  const uint64_t Bytes = Target.commit(*Out, Description, Tapes.Index);
  Target.collect();
  return Bytes;
}

} // namespace cuint

#endif // CUINT_TEST_UNIT_FAKEDISK_H
