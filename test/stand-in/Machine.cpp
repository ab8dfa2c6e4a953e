#include "Machine.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <driver_types.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

namespace cuint_stand_in {
namespace {

template <typename Visit>
void forEachIndex(dim3 Size, uint3 &Index, const Visit &Do) {
  for (Index.z = 0; Index.z < Size.z; ++Index.z)
    for (Index.y = 0; Index.y < Size.y; ++Index.y)
      for (Index.x = 0; Index.x < Size.x; ++Index.x)
        Do();
}

int statusOf(const Device &Which, bool Done = true) {
  if (Which.Faulted)
    return cudaErrorLaunchFailure;
  return Done ? cudaSuccess : cudaErrorNotReady;
}

} // namespace

size_t setting(const char *Name, size_t Default) {
  const char *Text = secure_getenv(Name);
  return Text ? std::strtoull(Text, nullptr, 10) : Default;
}

Device *&currentDevice() {
  thread_local Device *Current = nullptr;
  return Current;
}

size_t freeMemory() {
  return deviceCapacity() -
         std::min<size_t>(deviceCapacity(), Machine::get().current().Mapped);
}

int64_t deviceTime() {
  timespec Now{};
  syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &Now);
  return Now.tv_sec * 1000000000 + Now.tv_nsec;
}

int64_t deviceTicks() {
  static const size_t Speed = setting("STAND_IN_CLOCK_SPEED", 1);
  return static_cast<int64_t>(deviceTime() * Speed * 3 / 2);
}

Stream::Stream(Device &Where, bool SynchronisesWithDefault)
    : Owner(Where), Blocking(SynchronisesWithDefault) {
  // The runtime knows CUDA's threads by their names, from their first moment.
  std::array<char, 16> OwnName{};
  pthread_getname_np(pthread_self(), OwnName.data(), OwnName.size());
  pthread_setname_np(pthread_self(), "cuda0-stream");
  std::thread([this] { work(); }).detach();
  pthread_setname_np(pthread_self(), OwnName.data());
}

void Stream::work() {
  currentDevice() = &Owner;
  std::unique_lock<std::mutex> Held(Lock);
  for (bool GoesOn = true; GoesOn;) {
    Changed.wait(Held, [&] { return !Tasks.empty(); });
    std::function<void()> Task = std::move(Tasks.front());
    Tasks.pop_front();
    GoesOn = Task != nullptr;
    Held.unlock();
    if (GoesOn && !Owner.Faulted)
      Task();
    Task = nullptr;
    Held.lock();
    ++Finished;
    Changed.notify_all();
  }
}

uint64_t Stream::enqueue(std::function<void()> Task) {
  const std::lock_guard<std::mutex> Held(Lock);
  Tasks.push_back(std::move(Task));
  Changed.notify_all();
  return ++Queued;
}

uint64_t Stream::lastTask() {
  const std::lock_guard<std::mutex> Held(Lock);
  return Queued;
}

bool Stream::hasFinished(uint64_t Task, bool Sleeps) {
  // Sleeping here keeps a polling caller from starving the "device" of a core.
  std::unique_lock<std::mutex> Held(Lock);
  if (Sleeps && Finished < Task) {
    Held.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds(20));
    Held.lock();
  }
  return Finished >= Task;
}

void Stream::waitFor(uint64_t Task) {
  std::unique_lock<std::mutex> Held(Lock);
  Changed.wait(Held, [&] { return Finished >= Task; });
}

Machine &Machine::get() {
  // Its address must not depend on the heap, since it holds variables.
  alignas(Machine) static std::array<char, sizeof(Machine)> Room;
  static auto *const Only = new (Room.data()) Machine;
  return *Only;
}

Device &Machine::current() {
  return *(currentDevice() =
               currentDevice() ? currentDevice() : Devices.data());
}

Stream *Machine::createStream(bool Blocking) {
  const std::lock_guard<std::mutex> Held(Lock);
  return AllStreams.emplace_back(
      current().Streams.emplace_back(new Stream(current(), Blocking)));
}

void Machine::destroyStream(void *Handle) {
  Stream &Gone = stream(Handle);
  Gone.enqueue([this, &Gone] {
    const std::lock_guard<std::mutex> Held(Lock);
    std::vector<Stream *> &List = Gone.device().Streams;
    List.erase(std::find(List.begin(), List.end(), &Gone));
  });
  Gone.enqueue(nullptr);
}

Stream &Machine::stream(void *Handle) {
  const auto Number = reinterpret_cast<uintptr_t>(Handle);
  if (Number > 2)
    return *static_cast<Stream *>(Handle);
  thread_local std::array<Stream *, 4> PerThread{};
  static std::mutex Making;
  const std::lock_guard<std::mutex> Held(Making);
  Stream *&Default =
      Number == 2 ? PerThread[ordinalOf(current())] : current().Legacy;
  return *(Default = Default ? Default : createStream(true));
}

std::vector<Stream *> Machine::streamsOf(Device &Which) {
  const std::lock_guard<std::mutex> Held(Lock);
  return Which.Streams;
}

uint64_t Machine::enqueue(void *Handle, std::function<void()> Task) {
  if (IsParked)
    std::abort();
  Stream &Target = stream(Handle);
  if (Graph *const Capture = Target.capture()) {
    Capture->push_back(std::move(Task));
    return 0;
  }
  const Stream &Legacy = stream(nullptr);
  for (Stream *Other : streamsOf(Target.device()))
    if (Other != &Target && Other->isBlocking() && Target.isBlocking() &&
        (Other == &Legacy || &Target == &Legacy) &&
        !Other->hasFinished(Other->lastTask(), false))
      Target.enqueue(
          [Other, Last = Other->lastTask()] { Other->waitFor(Last); });
  return Target.enqueue(std::move(Task));
}

int Machine::synchronise(void *Handle) {
  Stream &Target = stream(Handle);
  if (Target.capture())
    return cudaErrorStreamCaptureUnsupported;
  for (Stream *Each : streamsOf(Target.device()))
    if (Each == &Target || (&Target == &stream(nullptr) && Each->isBlocking()))
      Each->waitFor(Each->lastTask());
  return statusOf(Target.device());
}

int Machine::synchronise() {
  for (Stream *Each : streamsOf(current())) {
    if (Each->capture())
      return cudaErrorStreamCaptureUnsupported;
    Each->waitFor(Each->lastTask());
  }
  return statusOf(current());
}

int Machine::query(void *Handle) {
  Stream &Target = stream(Handle);
  return statusOf(Target.device(), Target.hasFinished(Target.lastTask()));
}

void Machine::record(Event &Which, void *Handle) {
  const auto Time = std::make_shared<int64_t>();
  Which = {&stream(Handle), enqueue(Handle, [Time] { *Time = deviceTime(); }),
           Time};
}

int Machine::query(const Event &Which) {
  return Which.Owner ? statusOf(Which.Owner->device(),
                                Which.Owner->hasFinished(Which.Task))
                     : cudaSuccess;
}

int Machine::synchronise(const Event &Which) {
  if (Which.Owner)
    Which.Owner->waitFor(Which.Task);
  return query(Which);
}

int Machine::elapsed(float *Milliseconds, const Event &Start,
                     const Event &End) {
  if (!Start.Owner || !End.Owner)
    return cudaErrorInvalidResourceHandle;
  if (const int Status = std::max(query(Start), query(End)))
    return Status;
  *Milliseconds = static_cast<float>(*End.Time - *Start.Time) / 1e6F;
  return cudaSuccess;
}

void *Machine::allocate(size_t Size, Memory Kind) {
  void *Pointer = std::calloc(1, Size);
  declare(Pointer, Size, Kind);
  return Pointer;
}

void *Machine::reserveManaged(size_t Size) {
  void *const Start =
      mmap(nullptr, Size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(Start, Size, PROT_READ | PROT_WRITE);
  declare(Start, Size, Memory::Managed);
  const std::lock_guard<std::mutex> Held(Lock);
  Reservations[Start] = Size;
  return Start;
}

bool Machine::release(void *Pointer) {
  synchronise();
  if (kindOf(Pointer) == Memory::Host)
    return false;
  forget(Pointer);
  const std::lock_guard<std::mutex> Held(Lock);
  if (const auto Gone = Reservations.extract(Pointer)) {
    Advice.erase(
        Advice.lower_bound(Pointer),
        Advice.lower_bound(static_cast<char *>(Pointer) + Gone.mapped()));
    munmap(Pointer, Gone.mapped());
  } else {
    std::free(Pointer);
  }
  return true;
}

void Machine::declare(const void *Start, size_t Size, Memory Kind) {
  const std::lock_guard<std::mutex> Held(Lock);
  Ranges[static_cast<const char *>(Start)] = {Size, Kind};
}

void Machine::forget(const void *Start) {
  const std::lock_guard<std::mutex> Held(Lock);
  Ranges.erase(static_cast<const char *>(Start));
}

bool Machine::hasAny(Memory Kind) {
  const std::lock_guard<std::mutex> Held(Lock);
  return std::any_of(Ranges.begin(), Ranges.end(), [&](const auto &Each) {
    return Each.second.second == Kind;
  });
}

Memory Machine::kindOf(const void *Pointer) {
  const std::lock_guard<std::mutex> Held(Lock);
  const auto *Byte = static_cast<const char *>(Pointer);
  auto Next = Ranges.upper_bound(Byte);
  if (Next == Ranges.begin())
    return Memory::Host;
  const auto &[Start, Range] = *--Next;
  return Byte < Start + Range.first ? Range.second : Memory::Host;
}

std::pair<const char *, size_t> Machine::allocationOf(const void *Pointer) {
  if (kindOf(Pointer) == Memory::Host)
    return {};
  const std::lock_guard<std::mutex> Held(Lock);
  const auto &[Start, Range] =
      *std::prev(Ranges.upper_bound(static_cast<const char *>(Pointer)));
  return {Start, Range.first};
}

ThreadPosition &position() {
  thread_local ThreadPosition Position;
  return Position;
}

void runGrid(dim3 Grid, dim3 Block, Pause Point,
             const std::function<void()> &Thread) {
  ThreadPosition &Now = position();
  Now.GridSize = Grid;
  Now.BlockSize = Block;
  uint64_t Number = 0;
  forEachIndex(Grid, Now.Block, [&] {
    Point.beforeBlock(Number++);
    if (!currentDevice()->Faulted)
      forEachIndex(Block, Now.Thread, Thread);
  });
}

} // namespace cuint_stand_in
