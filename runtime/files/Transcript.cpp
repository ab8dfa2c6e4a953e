#include "files/Transcript.h"

#include "files/Disk.h"
#include "files/GivenStreams.h"
#include "support/Clock.h"

#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <poll.h>
#include <thread>

namespace cuint {
namespace {

constexpr uint64_t TextOffset = 4096;

/// A progress bar ends its lines with a return.
constexpr const char *LineEnds = "\n\r";

/// Returns Text up to and with the end of its first line.
std::string_view firstLineOf(std::string_view Text) {
  return Text.substr(
      0, std::min(Text.find_first_of(LineEnds), Text.size() - 1) + 1);
}

/// Returns what follows the end of the last whole line.
std::string_view openLineOf(std::string_view Text) {
  return Text.substr(Text.find_last_of(LineEnds) + 1);
}

bool endsLine(std::string_view Text) {
  return !Text.empty() && openLineOf(Text).empty();
}

size_t commonLength(std::string_view A, std::string_view B) {
  return std::mismatch(A.begin(), A.end(), B.begin(), B.end()).first -
         A.begin();
}

std::string readAt(const Descriptor &File, uint64_t Offset, uint64_t Size) {
  std::string Bytes(Size, '\0');
  Bytes.resize(std::max<ssize_t>(
      0, pread(File.get(), Bytes.data(), Size, static_cast<off_t>(Offset))));
  return Bytes;
}

uint64_t sizeOf(int File) {
  struct stat Status{};
  return fstat(File, &Status) == 0 ? Status.st_size : 0;
}

} // namespace

Transcript::Transcript(std::string Where, bool OnlyNew, bool IsResuming)
    : Path(std::move(Where)), Destination(givenStream(STDOUT_FILENO)),
      Map(TextOffset + MostBytes),
      Current(IsResuming ? Mode::CatchingUp : Mode::StartingOver) {
  struct stat Output{};
  IsFile = fstat(Destination, &Output) == 0 && S_ISREG(Output.st_mode);
  State.Id = randomNumber();
  const auto Status = statusOf(Path);
  // A disk that is read-only does not stop the job. After any other failure, a
  // new transcript would take the place of a good one.
  std::optional<Descriptor> Earlier;
  if (Status && static_cast<uint64_t>(Status->st_size) >= TextOffset &&
      access(Path.c_str(), R_OK | W_OK) == 0)
    Earlier.emplace(Path, O_RDWR | O_NOFOLLOW);
  if (Status && Earlier &&
      bestEffort([&] { Map.map(Earlier->keep().release()); }) &&
      std::memcmp(Map.data(), State.Magic.data(), State.Magic.size()) == 0) {
    std::memcpy(&State, Map.data(), sizeof State);
    State.Stored = std::min(
        {State.Stored, State.Length, Status->st_size - TextOffset, MostBytes});
  } else {
    Map.unmap();
  }
  findDelivered(OnlyNew);
  Id = State.Id;
  HeldAtStart = State.Latest.Delivered;
  const std::string_view Held = text(0, HeldAtStart);
  if (IsFile && Held.size() == HeldAtStart)
    OpenLine = openLineOf(Held);
}

void Transcript::findDelivered(bool OnlyNew) {
  const uint64_t Size = IsFile ? sizeOf(Destination) : 0;
  for (const TranscriptHeader::Anchor &Each : {State.Latest, State.Synced}) {
    bool Holds = false;
    if (IsFile &&
        Each.TailSize <= std::min<uint64_t>(Each.Tail.size(), Each.End) &&
        Each.End <= Size && Each.Delivered <= State.Length)
      bestEffort([&] {
        const Descriptor File(pathOfDescriptor(Destination), O_RDONLY);
        if (readAt(File, Each.End - Each.TailSize, Each.TailSize) !=
            std::string_view(Each.Tail.data(), Each.TailSize))
          return;
        Holds = true;
        // Text is stored before it is printed, and a kill may have come before
        // it was counted.
        const uint64_t Known =
            Each.Delivered <= State.Stored
                ? std::min(sizeOf(Map.descriptor()) - TextOffset, MostBytes) -
                      Each.Delivered
                : 0;
        const std::string More =
            readAt(File, Each.End, std::min(Known, Size - Each.End));
        const std::string_view Found(
            More.data(),
            commonLength(
                More, {Map.data() + TextOffset + Each.Delivered, More.size()}));
        State.Latest = Each;
        State.Latest.Delivered += Found.size();
        State.Length = std::max(State.Length, State.Latest.Delivered);
        State.Stored = Found.empty()
                           ? State.Stored
                           : std::max(State.Stored, State.Latest.Delivered);
        lseek(Destination, static_cast<off_t>(Each.End + Found.size()),
              SEEK_SET);
        noteDelivery(Destination, Found);
        lseek(Destination, 0, SEEK_END);
      });
    if (Holds)
      return;
    // An earlier anchor would have lines printed again.
    if (OnlyNew)
      break;
  }
  const uint64_t Delivered =
      OnlyNew ? std::min(State.Latest.Delivered, State.Length) : 0;
  State.OwnFrom = Delivered;
  State.Latest = {Delivered, Size, IsFile && !OnlyNew ? 0 : UINT64_MAX};
  State.Synced = State.Latest;
}

std::string_view Transcript::text(uint64_t From, uint64_t To) const {
  To = std::min(To, State.Stored);
  return From < To ? std::string_view(Map.data() + TextOffset + From, To - From)
                   : "";
}

void Transcript::publish() {
  if (Map.isMapped())
    std::memcpy(Map.data(), &State, sizeof State);
}

void Transcript::store(std::string_view Bytes) {
  if (State.Stored != State.Length || State.Stored == MostBytes)
    return;
  Bytes = Bytes.substr(0, MostBytes - State.Stored);
  try {
    if (Map.descriptor() < 0) {
      openDirectory(parentOf(Path));
      Descriptor File(Path, O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW);
      writeBytes(File.get(), std::string(TextOffset, '\0'), 0, Path);
      Map.map(File.keep().release());
      publish();
    }
    writeBytes(Map.descriptor(), Bytes, TextOffset + State.Stored, Path);
    State.Stored += Bytes.size();
  } catch (const Failure &Error) {
    debug(Error.what());
  }
}

void Transcript::advance(uint64_t Count, bool IsDelivered) {
  if (IsDelivered && State.Latest.Delivered == State.Length)
    State.Latest.Delivered += Count;
  Cursor = State.Length += Count;
  State.Stored = std::min(State.Stored, State.Length);
}

void Transcript::noteDelivery(int To, std::string_view Bytes) {
  TranscriptHeader::Anchor &Latest = State.Latest;
  if (!IsFile || Bytes.empty())
    return;
  const uint64_t End = lseek(To, 0, SEEK_CUR);
  if (End != Latest.End + Bytes.size())
    State.OwnFrom =
        Latest.Delivered - std::min<uint64_t>(Latest.Delivered, Bytes.size());
  Latest.End = End;
  Latest.TailSize =
      Bytes.copy(Latest.Tail.data(), Latest.Tail.size(),
                 Bytes.size() - std::min(Bytes.size(), Latest.Tail.size()));
}

long Transcript::writeNew(int To, std::string_view Bytes) {
  store(Bytes);
  const long Written =
      SystemCall(SYS_write, To, Bytes.data(), Bytes.size()).cancellably();
  const int Error = errno;
  // What a pipe without a reader has refused, a later attempt can print.
  advance(Written >= 0     ? Written
          : Error == EPIPE ? Bytes.size()
                           : 0,
          Written >= 0);
  noteDelivery(To, Bytes.substr(0, std::max(0L, Written)));
  publish();
  errno = Error;
  return Written;
}

bool Transcript::print(int To, std::string_view Bytes) {
  // If a message has come between, the line is printed whole.
  if (const std::string Begun =
          Bytes.empty() ? "" : std::exchange(OpenLine, {});
      !Begun.empty() && sizeOf(To) != State.Latest.End)
    SystemCall(SYS_write, To, Begun.data(), Begun.size())();
  for (std::string_view Rest = Bytes; !Rest.empty();) {
    const long Written = SystemCall(SYS_write, To, Rest.data(), Rest.size())();
    if (pollfd Ready{To, POLLOUT, 0}; Written >= 0)
      Rest.remove_prefix(Written);
    else if (errno != EINTR && (errno != EAGAIN || poll(&Ready, 1, -1) == 0))
      return false;
  }
  noteDelivery(To, Bytes);
  return true;
}

void Transcript::hide(std::string_view Bytes) {
  constexpr size_t MostHidden = 64 << 10;
  Hidden += Bytes;
  if (Hidden.size() > 2 * MostHidden)
    Hidden.erase(0, Hidden.size() - MostHidden);
}

// A rerun may print a line more or less, as when it finds a cache.
std::optional<uint64_t> Transcript::findNearby(std::string_view End) const {
  constexpr uint64_t Reach = 2048;
  const uint64_t From = Cursor - std::min<uint64_t>(Cursor, Reach);
  const std::string_view Window = text(From, Cursor + Reach);
  const size_t Here = std::min<size_t>(Cursor - From, Window.size());
  const std::string Line =
      "\n" + std::string(openLineOf(Window.substr(0, Here))) + std::string(End);
  const size_t After = Window.find(Line, Here);
  const size_t Before = Window.rfind(Line, Here);
  const size_t Found =
      Before == std::string_view::npos ||
              (After != std::string_view::npos && After - Here <= Here - Before)
          ? After
          : Before;
  return Found == std::string_view::npos
             ? std::nullopt
             : std::optional(From + Found + Line.size());
}

// Before the checkpoint, a line stands for the old one even if it differs, as
// by a time or a host's name.
void Transcript::followOld(std::string_view &Bytes, std::string &Out) {
  const bool IsStored = Cursor < State.Stored;
  const std::string_view New =
      IsStored ? firstLineOf(Bytes) : Bytes.substr(0, State.Length - Cursor);
  const std::string_view Old =
      IsStored ? firstLineOf(text(Cursor, State.Length)) : New;
  const size_t Common = commonLength(New, Old);
  const uint64_t Held = State.Latest.Delivered -
                        std::min<uint64_t>(State.Latest.Delivered, Cursor);
  if (!IsInOtherLine && Common == std::min(New.size(), Old.size())) {
    Out += New.substr(0, Common).substr(std::min<uint64_t>(Held, Common));
    Cursor += Common;
    Bytes.remove_prefix(Common);
  } else {
    Held == 0 ? void(Out += New) : hide(New);
    const std::optional<uint64_t> Elsewhere =
        IsInOtherLine || !endsLine(New) ? std::nullopt : findNearby(New);
    IsInOtherLine = !endsLine(New);
    Cursor = Elsewhere.value_or(Cursor + (IsInOtherLine ? 0 : Old.size()));
    // A destination that the old line has not reached gets the next ones all
    // the same.
    if (Held == 0)
      State.Latest.Delivered = Cursor;
    Bytes.remove_prefix(New.size());
    if (Held == 0)
      State.OwnFrom = UINT64_MAX;
  }
  State.Latest.Delivered = std::max<uint64_t>(State.Latest.Delivered, Cursor);
}

// From here on the text is new. What the destination has beyond this point is
// cut off if that is the job's alone. Otherwise it stays, and only the lines
// that differ from it are printed.
void Transcript::diverge(int To, std::string &Out) {
  TranscriptHeader::Anchor &Latest = State.Latest;
  const std::string_view Before = text(0, Cursor);
  const std::string_view Begun = openLineOf(Before);
  const uint64_t Surplus =
      Latest.Delivered - std::min<uint64_t>(Latest.Delivered, Cursor);
  if (Surplus != 0 && IsFile && State.OwnFrom <= Cursor &&
      sizeOf(To) == Latest.End && Surplus <= Latest.End &&
      ftruncate(To, static_cast<off_t>(Latest.End - Surplus)) == 0) {
    Latest.End = lseek(To, 0, SEEK_END);
    const std::string_view Own = Before.substr(State.OwnFrom);
    Latest.TailSize =
        Own.copy(Latest.Tail.data(), Latest.Tail.size(),
                 Own.size() - std::min(Own.size(), Latest.Tail.size()));
  } else if (Surplus != 0) {
    const std::string_view Rest = text(Cursor - Begun.size(), Latest.Delivered);
    if (!endsLine(Rest))
      Out += '\n';
    Expected = {
        std::string(Rest.substr(0, Rest.size() - openLineOf(Rest).size())), 0,
        Begun.size()};
    if (Expected.Text.empty())
      Out += Begun;
    State.OwnFrom = UINT64_MAX;
  }
  OpenLine.clear();
  if (Current == Mode::StartingOver)
    Id = ++State.Id;
  State.Stored = State.Length = Cursor;
  Latest.Delivered = std::min(Latest.Delivered, State.Length);
  State.Synced = Latest;
}

void Transcript::followExpected(std::string_view &Bytes, std::string &Out) {
  const std::string_view New = firstLineOf(Bytes);
  const std::string_view Old =
      firstLineOf(std::string_view(Expected.Text).substr(Expected.Line));
  if (!Expected.HasDiffered &&
      Old.substr(Expected.Matched, New.size()) == New) {
    Expected.Matched += New.size();
  } else {
    if (!std::exchange(Expected.HasDiffered, true))
      Out += Old.substr(0, Expected.Matched);
    Out += New;
  }
  store(New);
  advance(New.size(), true);
  State.OwnFrom = UINT64_MAX;
  Bytes.remove_prefix(New.size());
  if (endsLine(New))
    Expected = {std::move(Expected.Text), Expected.Line + Old.size()};
  if (Expected.Line == Expected.Text.size())
    Expected = {};
}

// The host prints its lines again, in order, but not those of the device
// between them.
bool Transcript::dropRepeat(std::string_view &Bytes) {
  const std::string_view New = firstLineOf(Bytes);
  for (std::string_view Rest = Repeats; !Rest.empty();) {
    const std::string_view Old = firstLineOf(Rest);
    if (const size_t Common = commonLength(New, Old);
        Common == std::min(New.size(), Old.size())) {
      Repeats.erase(0, Repeats.size() - Rest.size() + Common);
      Bytes.remove_prefix(Common);
      return true;
    }
    Rest.remove_prefix(Old.size());
  }
  return false;
}

long Transcript::write(int To, std::string_view Bytes) {
  const std::lock_guard<std::mutex> Held(Lock);
  if (Current == Mode::Muted) {
    hide(Bytes);
    return static_cast<long>(Bytes.size());
  }
  if (Cursor >= State.Length && Expected.Text.empty() && OpenLine.empty() &&
      !AwaitsRepeats)
    return writeNew(To, Bytes);
  const uint64_t DeliveredBefore = State.Latest.Delivered;
  bool IsPrinted = true;
  std::string Out;
  for (std::string_view Rest = Bytes; !Rest.empty();) {
    if (AwaitsRepeats && dropRepeat(Rest))
      continue;
    if (!Expected.Text.empty()) {
      followExpected(Rest, Out);
    } else if (const std::string_view New = firstLineOf(Rest);
               Cursor >= State.Length) {
      store(New);
      advance(New.size(), true);
      Out += New;
      Rest.remove_prefix(New.size());
    } else if (const std::string_view Old = text(Cursor, Cursor + New.size());
               Current == Mode::CatchingUp ||
               New.substr(0, Old.size()) == Old) {
      followOld(Rest, Out);
    } else {
      IsPrinted &= print(To, std::exchange(Out, {}));
      diverge(To, Out);
    }
  }
  IsPrinted = IsPrinted && print(To, Out);
  const int Error = errno;
  if (!IsPrinted)
    State.Latest.Delivered = std::min(State.Latest.Delivered, DeliveredBefore);
  else if (State.OwnFrom == UINT64_MAX)
    State.OwnFrom = State.Latest.Delivered;
  publish();
  errno = Error;
  return IsPrinted ? static_cast<long>(Bytes.size()) : -1;
}

uint64_t Transcript::idForCheckpoint() {
  Mode Starting = Mode::StartingOver;
  Current.compare_exchange_strong(Starting, Mode::Live);
  return Id;
}

void Transcript::printSaved(uint64_t SavedId, uint64_t From, uint64_t To) {
  // The run that was saved has printed nothing, so it has left no file.
  if (To == 0)
    return;
  if (SavedId != State.Id)
    State.Length = State.Stored = State.Latest.Delivered =
        std::min<uint64_t>(Cursor, State.Stored);
  From = std::max(From, State.Latest.Delivered);
  const std::string_view Text = text(From, To);
  const bool IsWhole = From >= To || Text.size() == To - From;
  // The first line after a gap should not join half a line.
  const std::string_view Lines =
      IsWhole ? Text : Text.substr(0, Text.rfind('\n') + 1);
  const uint64_t DeliveredBefore = std::exchange(
      State.Latest.Delivered, std::max(State.Latest.Delivered, To));
  if (!print(Destination, Lines))
    State.Latest.Delivered = DeliveredBefore;
  if (!IsWhole) {
    State.OwnFrom = To;
    warn(describeBytes(To - From - Lines.size()) +
         " of earlier output cannot be printed again" +
         (State.Stored == MostBytes ? ", since only the first " +
                                          describeBytes(MostBytes) + " are kept"
                                    : ", since they have not been kept"));
  }
  Cursor = To;
  State.Length = std::max(State.Length, To);
  IsInOtherLine = false;
  publish();
}

void Transcript::jump(uint64_t SavedId, uint64_t From, uint64_t To) {
  const std::lock_guard<std::mutex> Held(Lock);
  if (Current == Mode::Muted)
    return;
  // The set-up may have printed more or less than it did in the saved run.
  State.Latest.Delivered =
      std::max(HeldAtStart, std::min(From, State.Latest.Delivered));
  printSaved(SavedId, From, To);
}

void Transcript::arrive(const OutputState *Saved) {
  const std::lock_guard<std::mutex> Held(Lock);
  if (Current != Mode::Muted && Current != Mode::CatchingUp)
    return;
  if (Current == Mode::Muted && Saved) {
    printSaved(Saved->Transcript, Cursor, Saved->Printed);
    Repeats = text(Saved->AtLastCall, Saved->Printed);

    AwaitsRepeats = !Repeats.empty();
  }
  IsInOtherLine = false;
  if (!Saved)
    print(Destination, Hidden);
  Current = Saved ? Mode::Live : Mode::StartingOver;
  Hidden.clear();
}

void Transcript::resumeAt(uint64_t SavedId, uint64_t Position) {
  const std::lock_guard<std::mutex> Held(Lock);
  printSaved(SavedId, 0, Position);
  Id = State.Id;
  Current = Mode::Live;
}

void Transcript::showHidden() {
  if (const std::unique_lock<std::mutex> Held(Lock, std::try_to_lock); Held)
    SystemCall(SYS_write, Destination, Hidden.data(), Hidden.size())();
}

void Transcript::freeze() {
  using namespace std::chrono_literals;
  // A full pipe may keep the writer for ever.
  for (const auto Deadline = Clock::now() + 500ms;
       !Lock.try_lock() && Clock::now() < Deadline;)
    std::this_thread::sleep_for(100us);
}

void Transcript::sync() {
  // A thread that a full pipe has blocked must not hold up a save.
  std::unique_lock<std::mutex> Held(Lock, std::defer_lock);
  if (IsFile) {
    Held.lock();
    const TranscriptHeader::Anchor Latest = State.Latest;

    Held.unlock();
    const bool IsSynced = fsync(Destination) == 0;
    Held.lock();
    if (IsSynced && Latest.Delivered <= State.Latest.Delivered)
      State.Synced = Latest;
    publish();
    Held.unlock();
  }
  if (const int File = Map.descriptor(); File >= 0) {
    require(fsync(File) == 0, "sync", Path);
    syncPaths({parentOf(Path)});
  }
}

} // namespace cuint
