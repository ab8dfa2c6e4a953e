// Feeds the store's reader arbitrary files. The harness puts the checksums
// right, or the fuzzer would never get past them.
#include "../unit/FakeDisk.h"

#include "resume/common/HostInputLog.h"
#include "resume/forward/Answer.h"
#include "store/Checkpoint.h"

using namespace cuint;

namespace {

void putFile(Disk &Drive, const char *Name, const std::string &Bytes) {
  Drive.Now[Name] =
      std::make_shared<Disk::Contents>(Disk::Contents{Bytes, Bytes, {}});
}

/// A generation whose blobs are sound, with any description and any tapes.
void commitSound(Disk &Drive, std::string_view Input) {
  Store Target = storeOn(Drive);
  Journal Log(Target);
  for (const Tape Which : {Tape::Answers, Tape::Readings, Tape::Steps}) {
    // A byte of length, then the bytes.
    const std::string_view Bytes =
        Input.empty() ? Input : Input.substr(1, static_cast<uint8_t>(Input[0]));
    Log.append(Which, Bytes.data(), Bytes.size());
    Input.remove_prefix(std::min(Input.size(), Bytes.size() + 1));
  }
  commitBlobs(Target, &Log, {"blob"}, std::string(Input));
}

void putManifest(Disk &Drive, const std::string &Body) {
  const std::string Covered = "CUINTCKP" + Body;
  const Digest Sum = digestOf(Covered);
  putFile(Drive, "cuint-000000000002.manifest",
          Covered +
              std::string(reinterpret_cast<const char *>(&Sum), sizeof Sum));
  putFile(Drive, "cuint-000000000002.data", std::string(64, 'd'));
  putFile(Drive, "cuint-000000000001.journal", std::string(64, 'j'));
}

void readAnswers(const Generation &Loaded) {
  for (TapeReader In(Loaded, Tape::Answers); In.left() != 0;) {
    const Answer Head = readAnswer(In);
    std::string Bytes(Head.Kind == AnswerKind::Error ? 0 : Head.Size, '\0');
    In.read(Bytes.data(), Bytes.size());
  }
}

void readReadings(const Generation &Loaded) {
  HostInputLogReader Reader(Loaded);
  for (uint64_t Calls = 0; Calls < 8; ++Calls) {
    Reader.advance(Calls);
    for (unsigned Turn = 0; Turn < 4 * SourceCount; ++Turn)
      Reader.next(static_cast<Source>(Turn % SourceCount));
  }
}

void readDescription(const Generation &Loaded) {
  const Checkpoint Saved = decodeCheckpoint(Loaded);
  Generation Again;
  Again.Description = encode(Saved);
  if (encode(decodeCheckpoint(Again)) != Again.Description)
    std::abort();
}

/// Failure is the one way in which the reader may decline.
template <typename Callable> void attempt(Callable Action) {
  try {
    Action();
  } catch (const Failure &Error) {
    debug(Error.what());
  }
}

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *Data, size_t Size) {
  if (Size == 0)
    return 0;
  const std::string_view Input(reinterpret_cast<const char *>(Data), Size - 1);
  Disk Drive;
  if (Data[Size - 1] % 2 != 0)
    commitSound(Drive, Input);
  else
    putManifest(Drive, std::string(Input));
  attempt([&] { storeOn(Drive).loadNewest(); });
  if (const std::optional<Generation> Loaded = storeOn(Drive).peek())
    for (const auto Read : {readAnswers, readReadings, readDescription})
      attempt([&] { Read(*Loaded); });
  return 0;
}
