#include "resume/forward/Recorder.h"

#include "support/Algorithms.h"
#include "support/Trace.h"

#include <algorithm>

namespace cuint {
namespace {

/// Deferred downloads add to the time of the next save, or of a stop.
constexpr uint64_t MaxDeferredBytes = uint64_t{2} << 30;
/// Answers that wait behind a deferred download do so in the host's memory.
constexpr uint64_t MaxBytesBehind = 16 << 20;
constexpr size_t MaxEntriesBehind = 1024;

Answer answerAt(const Position &At, AnswerKind Kind, uint64_t Size) {
  return {At.Calls, Kind, At.Form.Low, At.Inputs.Low, 0, Size, {}};
}

/// The first bytes of the first row, and the last bytes of the last.
std::vector<Range> endsOf(const Transfer &Shape, const Place &Where) {
  const Range All = extentOf(Shape, Where);
  const uint64_t Size = std::min(Shape.RowBytes, DownloadShadows::SlotSize / 2);
  return {{All.Start, Size}, {All.Start + All.Size - Size, Size}};
}

bool hasEnds(const Transfer &Download, std::string_view Expected) {
  std::string Found;
  for (const Range &Part : endsOf(Download, Download.To))
    Found.append(pointerTo<char>(Part.Start), Part.Size);
  return Found == Expected;
}

} // namespace

bool fitsShadow(const Transfer &Shape) {
  return sizeOf(Shape) == Shape.RowBytes &&
         Shape.RowBytes <= DownloadShadows::SlotSize;
}

bool examineUpload(const Transfer &Shape, bool IsLate, PointerScanner &Scanner,
                   const SourceScan &Scan) {
  if (Shape.To.Kind == PlaceKind::Array)
    return false;
  bool Moving = false;
  unsigned Misses = 0;
  Scan.forEachDoubtfulPart(Shape, [&](std::string_view Bytes, uint64_t To) {
    Moving |= Scanner.noteUpload(Bytes, To, Misses);
  });
  if (Moving && IsLate)
    throw NotReplayable("it uploads an address of host memory or of a device "
                        "variable asynchronously, from pinned memory");
  return Moving;
}

// A host function may keep its entry for longer, and must not call CUDA.
Recorder::~Recorder() {
  for (const std::shared_ptr<Entry> &Each : Queue)
    Each->Copy.reset();
}

void Recorder::requireRoom(uint64_t Bytes) const {
  if (Out.isLost())
    throw NotReplayable("its journal could not be written to the disk");
  if (Out.size(Tape::Answers) + Out.size(Tape::Readings) + PendingBytes +
          DeferredBytes + Bytes >
      MaxBytes)
    throw NotReplayable("what it has read from the GPU fills its journal of " +
                        describeBytes(MaxBytes) +
                        "; raise CUINT_JOURNAL_LIMIT");
}

std::shared_ptr<Recorder::Entry> Recorder::enqueue(std::optional<Answer> Head,
                                                   uint64_t Size) {
  const std::shared_ptr<Entry> &Added =
      Queue.emplace_back(std::make_shared<Entry>());
  Added->Head = std::move(Head);
  PendingBytes += Size;
  return Added;
}

void Recorder::capture(const std::shared_ptr<Entry> &Into, const Place &Host,
                       CUstream Stream) {
  const auto Take = [Into, Host, Shape = Into->Shape.value_or(Transfer{})] {
    Into->Bytes.resize(sizeOf(Shape));
    copyOnHost(Shape, packedAt(Into->Bytes.data(), Shape), Host);
    Into->Known = true;
  };
  Into->Known = false;
  if (Stream)
    runInStream(Stream, Take);
  else
    Take();
}

void Recorder::error(const Position &At, uint64_t Error) {
  requireRoom(0);
  enqueue(answerAt(At, AnswerKind::Error, Error), 0);
}

void Recorder::reply(const Position &At, const Reply &Given) {
  requireRoom(sizeof Given);
  enqueue(answerAt(At, AnswerKind::Reply, sizeof Given), sizeof Given)
      ->Bytes.assign(reinterpret_cast<const char *>(&Given), sizeof Given);
}

void Recorder::download(const Position &At, const Transfer &Shape,
                        CUstream Stream) {
  Answer Head = answerAt(At, AnswerKind::Download, sizeOf(Shape));
  writeUpTo(!Stream && Queue.size() < MaxEntriesBehind &&
            PendingBytes + Head.Size <= MaxBytesBehind);
  requireRoom(Head.Size);
  if (DeferredBytes != 0) {
    findAddresses(Head, Shape);
    std::string &Bytes = enqueue(Head, Head.Size)->Bytes;
    Bytes.resize(Head.Size);
    copyOnHost(Shape, packedAt(Bytes.data(), Shape), Shape.To);
    return;
  }
  if (!Stream && Queue.empty()) {
    writeDownload(Head, Shape);
    return;
  }
  const std::shared_ptr<Entry> Added = enqueue(Head, Head.Size);
  Added->Shape = Shape;
  capture(Added, Shape.To, Stream);
}

bool Recorder::download(const Position &At, const Transfer &Shape,
                        CUstream Stream, DownloadShadows &Shadows) {
  if (DeferredBytes != 0)
    writeHeld();
  const bool IsWhole = fitsShadow(Shape);
  auto Copy = Shadows.post(IsWhole ? std::vector{extentOf(Shape, Shape.From)}
                                   : endsOf(Shape, Shape.From),
                           Stream);
  if (!Copy)
    return false;
  if (IsWhole) {
    Entry &Added = *enqueue(answerAt(At, AnswerKind::Download, Shape.RowBytes),
                            Shape.RowBytes);
    Added.Shape = Shape;
    Added.Known = false;
  } else {
    download(At, Shape, Stream);
  }
  Queue.back()->Copy = std::move(Copy);
  return true;
}

bool Recorder::canHold(uint64_t Size) {
  writeUpTo(DeferredBytes + Size <= MaxDeferredBytes);
  return Size <= MaxDeferredBytes && (Queue.empty() || DeferredBytes != 0);
}

void Recorder::hold(const Position &At, uint64_t Size, Reader Read) {
  enqueue(answerAt(At, AnswerKind::Download, Size), 0)->Deferred =
      std::move(Read);
  DeferredBytes += Size;
}

bool Recorder::isKnown(Entry &Next) {
  if (Next.Copy && Next.Shape && Next.Copy->hasArrived()) {
    const bool IsWhole = fitsShadow(*Next.Shape);
    (IsWhole ? Next.Bytes : Next.Ends) = Next.Copy->bytes();
    Next.Copy.reset();
    if (IsWhole)
      Next.Known = true;
  }
  return Next.Known && !Next.Copy;
}

void Recorder::collectShadows() {
  for (const std::shared_ptr<Entry> &Each : Queue)
    isKnown(*Each);
}

void Recorder::upload(const Digest &Content) {
  enqueue(std::nullopt, 0)->Content = Content;
}

void Recorder::upload(const Transfer &Shape, CUstream Stream) {
  const std::shared_ptr<Entry> Added = enqueue(std::nullopt, sizeOf(Shape));
  Added->Shape = Shape;
  capture(Added, Shape.From, Stream);
  if (DeferredBytes != 0)
    writeHeld();
}

void Recorder::findAddresses(Answer &Head, const Transfer &Shape) {
  forEachRow(Shape, [&](uint64_t To, uint64_t From) {
    const std::string_view Row(pointerTo<char>(To), Shape.RowBytes);
    if (Scanner.holdsStray(Row, From))
      throw NotReplayable(
          "it downloads an address that differs from run to run");
    for (const uint64_t Offset : Scanner.addresses().findMovingWords(Row, From))
      Head.MovingWords.push_back(From + Offset - startOf(Shape.From));
  });
}

void Recorder::writeDownload(Answer Head, const Transfer &Shape) {
  findAddresses(Head, Shape);
  Head.LateInputs = LateInputs.Low;
  writeAnswer(Head, Out);
  forEachRow(Shape, [&](uint64_t To, uint64_t) {
    Out.append(Tape::Answers, pointerTo(To), Shape.RowBytes);
  });
}

void Recorder::write(Entry &Next) {
  if (Next.Shape)
    (Next.Head ? Next.Shape->To : Next.Shape->From) =
        packedAt(Next.Bytes.data(), *Next.Shape);
  if (!Next.Head) {
    if (Next.Shape)
      examineUpload(*Next.Shape, true, Scanner);
    LateInputs =
        chain(LateInputs,
              Next.Shape ? SourceScan(*Next.Shape).content() : Next.Content);
  } else if (Next.Shape) {
    if (!Next.Ends.empty() && !hasEnds(*Next.Shape, Next.Ends))
      throw NotReplayable(
          "the source or target of an asynchronous download changes "
          "before CUDA has said that the copy is done");
    writeDownload(*Next.Head, *Next.Shape);
  } else {
    Next.Head->LateInputs = LateInputs.Low;
    writeAnswer(*Next.Head, Out);
    Out.append(Tape::Answers, Next.Bytes.data(), Next.Bytes.size());
    if (!Next.Deferred)
      return;
    const Traced Scope("journal a download");
    Next.Deferred([&](std::string_view Part) {
      Out.append(Tape::Answers, Part.data(), Part.size());
    });
    DeferredBytes -= Next.Head->Size;
  }
}

void Recorder::writeUpTo(bool StopAtDeferred) {
  for (; !Queue.empty() && isKnown(*Queue.front()) &&
         !(StopAtDeferred && Queue.front()->Deferred);
       Queue.pop_front()) {
    PendingBytes -= Queue.front()->Bytes.size();
    write(*Queue.front());
  }
}

void Recorder::harvest() { writeUpTo(Queue.size() < MaxEntriesBehind); }

void Recorder::writeHeld() { writeUpTo(false); }

bool Recorder::mayWrite(const Range &Host) {
  return anyOf(Queue, [&](const auto &Each) {
    if (Each->Known || !Each->Head || !Each->Shape)
      return false;
    const Range Written = extentOf(*Each->Shape, Each->Shape->To);
    return (holds(Written, Host.Start) || holds(Host, Written.Start)) &&
           !isKnown(*Each);
  });
}

} // namespace cuint
