#include "files/ChangeLog.h"

#include "files/Disk.h"

#include <cstring>
#include <fcntl.h>
#include <fstream>
#include <unistd.h>

namespace cuint {
namespace {

enum class RecordKind : uint8_t { Epochs = 1, Path = 2, File = 3 };

/// Comes before a record's kind and fields, which are padded to 8 bytes.
struct Frame {
  uint32_t Size;
  uint32_t Checksum;
};

template <typename T> void appendRaw(std::string &Out, const T &Value) {
  Out.append(reinterpret_cast<const char *>(&Value), sizeof Value);
}

template <typename T>
void encodeFramed(std::string &Out, RecordKind Kind, const T &Value) {
  const size_t Start = Out.size() + sizeof(Frame);
  Out.resize(Start);
  writeTagged(Out, Kind);
  writeTagged(Out, Value);
  const std::string_view Body = std::string_view(Out).substr(Start);
  const Frame Front{static_cast<uint32_t>(Body.size()),
                    static_cast<uint32_t>(digestOf(Body).Low)};
  std::memcpy(&Out[Start - sizeof Front], &Front, sizeof Front);
  Out.resize(roundUp(Out.size(), 8));
}

/// Reads the record at the front of Rest, and returns its size; or 0 if it is
/// not whole.
size_t readRecord(std::string_view Rest, LogContents &Log) {
  Frame Front{};
  Rest.copy(reinterpret_cast<char *>(&Front), sizeof Front);
  const size_t Size = roundUp(sizeof Front + Front.Size, 8);
  if (Front.Size == 0 || Size > Rest.size())
    return 0;
  const std::string_view Body = Rest.substr(sizeof Front, Front.Size);
  if (static_cast<uint32_t>(digestOf(Body).Low) != Front.Checksum)
    return 0;
  TapeReader In{std::string(Body)};
  const auto Kind = static_cast<RecordKind>(In.number());
  if (Kind == RecordKind::Epochs) {
    readTagged(In, Log.Epochs = {});
  } else if (Kind == RecordKind::Path) {
    PathRecord Path;
    readTagged(In, Path);
    if (Path.Now.File != 0)
      Log.LastFiles[Path.Path] = Path.Now.File;
    Log.Paths[Path.Path] = Path;
  } else if (Kind == RecordKind::File) {
    FileRecord File;
    FileStamp Stamp;
    readTagged(In, File);
    if (Rest.copy(reinterpret_cast<char *>(&Stamp), sizeof Stamp, Size) !=
        sizeof Stamp)
      return 0;
    Log.Files[File.Id] = {File, Stamp};
    return Size + sizeof Stamp;
  } else {
    rejectUnknownField();
  }
  return Size;
}

uint64_t thisBoot() {
  std::string Name;
  std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), Name);
  return digestOf(Name).Low;
}

/// Some file systems give files another owner than the user who creates them.
uid_t ownerOfNewFilesIn(const std::string &Directory) {
  const Descriptor Trial(Directory + "/" + std::to_string(randomNumber()),
                         O_RDWR | O_CREAT | O_EXCL);
  struct stat Status{};
  require(fstat(Trial.get(), &Status) == 0 && unlink(Trial.path().c_str()) == 0,
          "examine", Trial.path());
  return Status.st_uid;
}

} // namespace

void encodeRecord(std::string &Out, const KeptEpochs &Epochs) {
  encodeFramed(Out, RecordKind::Epochs, Epochs);
}

void encodeRecord(std::string &Out, const PathRecord &Path) {
  encodeFramed(Out, RecordKind::Path, Path);
}

void encodeRecord(std::string &Out, const FileRecord &File,
                  const FileStamp &Stamp) {
  encodeFramed(Out, RecordKind::File, File);
  appendRaw(Out, Stamp);
}

LogContents readLog(const std::string &Path) {
  const Descriptor File(Path, O_RDONLY | O_NOFOLLOW);
  struct stat Status{};
  require(fstat(File.get(), &Status) == 0, "examine", Path);
  // A log says which files to overwrite.
  if (Status.st_uid != geteuid() &&
      Status.st_uid != ownerOfNewFilesIn(parentOf(Path)))
    throw Failure(inQuotes(Path) + " is another user's");
  std::string Bytes(std::min<uint64_t>(Status.st_size, uint64_t{1} << 30),
                    '\0');
  require(pread(File.get(), Bytes.data(), Bytes.size(), 0) ==
              static_cast<ssize_t>(Bytes.size()),
          "read", Path);
  LogContents Log;
  size_t End =
      Bytes.copy(reinterpret_cast<char *>(&Log.Header), sizeof Log.Header);
  if (End == sizeof Log.Header && Log.Header.Magic == LogHeader().Magic &&
      Log.Header.Version != LogHeader().Version)
    rejectUnknownField();
  while (const size_t Size =
             readRecord(std::string_view(Bytes).substr(End), Log))
    End += Size;
  if (Log.Header.Magic != LogHeader().Magic || End < Log.Header.SyncedEnd ||
      Log.Epochs.History == 0)
    throw Failure(inQuotes(Path) + " is damaged");
  return Log;
}

uint64_t lastEpochOf(const LogContents &Log) {
  const KeptEpochs &Kept = Log.Epochs;
  uint64_t Last = std::max(Kept.Found, Kept.Saving);
  for (const auto &List : {Kept.Saved, Kept.Images})
    for (const uint64_t Epoch : List)
      Last = std::max(Last, Epoch);
  for (const LostOutput &Each : Kept.Lost)
    Last = std::max(Last, Each.UpTo);
  for (const auto &[Id, Stored] : Log.Files) {
    const FileRecord &File = Stored.first;
    Last = std::max(
        {Last, File.Born, File.Past.empty() ? 0 : File.Past.back().Epoch});
  }
  for (const auto &[Name, Path] : Log.Paths)
    for (const PastEntry &Each : Path.Past)
      Last = std::max(Last, Each.Epoch);
  return Last;
}

bool mayLackRecords(const LogHeader &Header) {
  return Header.IsSealed == 0 && Header.Boot != thisBoot();
}

bool isLogInUse(const std::string &Path) {
  flock Whole = lockOfBytes(F_WRLCK);
  return fcntl(Descriptor(Path, O_RDONLY).get(), F_GETLK, &Whole) == 0 &&
         Whole.l_type != F_UNLCK;
}

uint64_t ChangeLog::takeHeartbeat(int File) {
  const uint64_t Time = touch(File);
  ClockLag = Time - std::min(Time, wallClock());
  return Time;
}

void ChangeLog::replace(const std::string &Path, std::string_view Records) {
  LogHeader Header;
  Header.SyncedEnd = sizeof Header + Records.size();
  if (Header.SyncedEnd > Map.capacity())
    throw Failure("there are too many");
  Descriptor Draft(Path + ".draft", O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW);
  Header.Heartbeat = takeHeartbeat(Draft.get());
  Header.Boot = thisBoot();
  std::string Bytes;
  appendRaw(Bytes, Header);
  Bytes += Records;
  flock Whole = lockOfBytes(F_WRLCK);
  fcntl(Draft.keep().get(), F_SETLK, &Whole);
  writeBytes(Draft.get(), Bytes, 0, Path);
  require(fsync(Draft.get()) == 0 &&
              std::rename(Draft.path().c_str(), Path.c_str()) == 0,
          "write", Path);
  Map.map(Draft.release());
  FirstEnd = End = Allocated = Bytes.size();
  syncPaths({parentOf(Path), parentOf(parentOf(Path))});
}

void ChangeLog::append(const std::string &Path, std::string_view Record) {
  if (End + Record.size() > Allocated) {
    // A store beyond the file's end, or to a hole on a full disk, would fault.
    const std::string Zeros(
        std::max(Record.size(), std::min<uint64_t>(4 * Allocated, 256 << 10)),
        '\0');
    if (Allocated + Zeros.size() > Map.capacity())
      throw Failure("there are too many");
    writeBytes(Map.descriptor(), Zeros, Allocated, Path);
    Allocated += Zeros.size();
  }
  // The frame comes last, since a file's stamp has no checksum.
  Record.copy(Map.data() + End + sizeof(Frame), Record.size(), sizeof(Frame));
  std::atomic_signal_fence(std::memory_order_seq_cst);
  Record.copy(Map.data() + End, sizeof(Frame));
  End += Record.size();
}

void ChangeLog::update(uint64_t RecordEnd, const FileStamp &Stamp) {
  std::memcpy(Map.data() + RecordEnd - sizeof Stamp, &Stamp, sizeof Stamp);
}

void ChangeLog::abandon(const std::string &Path) {
  close();
  unlink((Path + ".draft").c_str());
  bestEffort([&] {
    writeBytes(Descriptor(Path, O_WRONLY | O_NOFOLLOW).get(), "\1",
               offsetof(LogHeader, IsCutShort), Path);
  });
}

} // namespace cuint
