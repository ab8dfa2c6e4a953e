#include "resume/forward/Player.h"

#include "resume/common/SourceScan.h"

#include <cstring>
#include <thread>
#include <utility>

namespace cuint {
namespace {

Refusal otherLateInputs() {
  return {"an asynchronous upload has other contents", true};
}

} // namespace

Player::Player(const Generation &From, const ForwardState &End, bool Force,
               const DivergenceChecker &Steps, const AddressSpace &Known,
               std::function<void(const Refusal &)> Refuse)
    : In(From, Tape::Answers), Target(End.Reached), Forced(Force), Past(Steps),
      Addresses(Known), RefuseNow(std::move(Refuse)) {
  for (const DeviceImage &Image : End.Devices)
    for (const ChunkImage &Chunk : Image.Chunks)
      if (Chunk.Upload != 0)
        Uploads.insert(Chunk.Upload);
  readNext();
}

void Player::readNext() {
  Next.reset();
  if (In.left() != 0)
    Next = readAnswer(In);
}

Refusal Player::difference(bool InForm) const {
  const uint64_t Last = std::max<uint64_t>(1, Past.history().Length);
  return {"one of GPU calls " + std::to_string(std::min(GoodSteps + 1, Last)) +
              " to " + std::to_string(Last) +
              (InForm ? ", or a download or other call among them, is another "
                        "call than before, or has another size"
                      : " has other arguments, other contents or other code"),
          !InForm};
}

std::optional<uint64_t> Player::errorOf(uint64_t Call) const {
  if (Next && Next->Call < Call)
    throw difference(true);
  if (Next && Next->Call == Call && Next->Kind == AnswerKind::Error)
    return Next->Size;
  return std::nullopt;
}

bool Player::settle() {
  const std::lock_guard<std::mutex> Held(LateLock);
  for (; !LateQueue.empty() && LateQueue.front().Known; LateQueue.pop_front()) {
    const LateEntry &Front = LateQueue.front();
    if (!Front.IsCheck)
      LateInputs = chain(LateInputs, Front.Value);
    else if (!Forced && Front.Value.Low != LateInputs.Low)
      RefuseNow(otherLateInputs());
  }
  return LateQueue.empty();
}

Answer Player::take(const Position &At, AnswerKind Kind, uint64_t Size,
                    bool WaitForUploads) {
  if (!Next || Next->Call != At.Calls || Next->Kind != Kind ||
      Next->Form != At.Form.Low ||
      (Kind != AnswerKind::Error && Next->Size != Size))
    throw difference(true);
  if (!Forced && Next->Inputs != At.Inputs.Low)
    throw difference(false);
  GoodSteps = Past.history().Length;
  Answer Taken = std::move(*Next);
  {
    const std::lock_guard<std::mutex> Held(LateLock);
    LateQueue.push_back({true, true, {Taken.LateInputs, 0}});
  }
  // An upload that a callback holds back for good cannot have gone into this
  // answer, so its check can come later.
  const Clock::time_point Deadline = Clock::now() + std::chrono::seconds(2);
  while (!settle() && WaitForUploads && !UploadsMayBeHeld) {
    UploadsMayBeHeld = Clock::now() > Deadline;
    std::this_thread::yield();
  }
  return Taken;
}

void Player::error(const Position &At) {
  take(At, AnswerKind::Error, 0, true);
  readNext();
}

Reply Player::reply(const Position &At) {
  Reply Given;
  take(At, AnswerKind::Reply, sizeof Given, true);
  In.read(&Given, sizeof Given);
  readNext();
  return Given;
}

void Player::download(const Position &At, const Transfer &Shape,
                      CUstream Stream) {
  const Answer Head = take(At, AnswerKind::Download, sizeOf(Shape), !Stream);
  std::string Bytes(Stream ? Head.Size : 0, '\0');
  Transfer Now = Shape;
  if (Stream)
    Now.To = packedAt(Bytes.data(), Shape);
  auto Moving = Head.MovingWords.begin();
  forEachRow(Now, [&](uint64_t To, uint64_t From) {
    In.read(pointerTo(To), Shape.RowBytes);
    for (; Moving != Head.MovingWords.end(); ++Moving) {
      const uint64_t Place = startOf(Shape.From) + *Moving;
      if (Shape.RowBytes < sizeof Place ||
          Place - From > Shape.RowBytes - sizeof Place)
        break;
      const auto Ours = Addresses.movingWords().find(Place);
      if (Ours == Addresses.movingWords().end())
        throw difference(false);
      std::memcpy(pointerTo(To + (Place - From)), &Ours->second, sizeof Place);
    }
  });
  readNext();
  if (Stream)
    runInStream(Stream, [Shape, Bytes = std::move(Bytes)] {
      copyOnHost(Shape, Shape.To, packedAt(Bytes.data(), Shape));
    });
}

void Player::upload(const Transfer &Shape, CUstream Stream) {
  std::unique_lock<std::mutex> Held(LateLock);
  // A deque's entries stay where they are.
  LateEntry *const Entry = &LateQueue.emplace_back(LateEntry{false, false, {}});
  Held.unlock();
  const auto Take = [this, Entry, Shape] {
    const Digest Content = SourceScan(Shape).content();
    {
      const std::lock_guard<std::mutex> Guard(LateLock);
      *Entry = {false, true, Content};
    }
    settle();
  };
  if (Stream)
    runInStream(Stream, [this, Shape, Take] {
      keepHeldUpload(Shape);
      Take();
    });
  else
    Take();
}

void Player::keepHeldUpload(const Transfer &Shape) {
  std::string Bytes(sizeOf(Shape), '\0');
  copyOnHost(Shape, packedAt(Bytes.data(), Shape), Shape.From);
  const std::lock_guard<std::mutex> Held(LateLock);
  HeldUploads.emplace_back(Shape, std::move(Bytes));
}

void Player::forEachHeldUpload(
    const std::function<void(const Transfer &)> &Visit) {
  std::unique_lock<std::mutex> Held(LateLock);
  auto Made = std::exchange(HeldUploads, {});
  Held.unlock();
  for (auto &[Shape, Bytes] : Made) {
    Shape.From = packedAt(Bytes.data(), Shape);
    Visit(Shape);
  }
}

void Player::checkArrival(const Position &At) {
  if (Next || At.Form != Target.Form || At.Launches != Target.Launches)
    throw difference(true);
  if (!Forced && At.Inputs != Target.Inputs)
    throw difference(false);
  if (!settle() || (!Forced && LateInputs != Target.LateInputs))
    throw otherLateInputs();
}

} // namespace cuint
