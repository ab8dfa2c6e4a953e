#include "Machine.h"

#include <cstdlib>
#include <cstring>
#include <pthread.h>
#include <thread>

namespace standin {
namespace {

template <typename Visit>
void forEachIndex(dim3 Size, uint3 &Index, const Visit &Do) {
  for (Index.z = 0; Index.z < Size.z; ++Index.z)
    for (Index.y = 0; Index.y < Size.y; ++Index.y)
      for (Index.x = 0; Index.x < Size.x; ++Index.x)
        Do();
}

} // namespace

Stream::Stream(bool SynchronisesWithDefault)
    : Blocking(SynchronisesWithDefault) {
  std::thread([this] { work(); }).detach();
}

void Stream::work() {
  pthread_setname_np(pthread_self(), "cuda0-stream");
  std::unique_lock<std::mutex> Held(Lock);
  for (;;) {
    Changed.wait(Held, [&] { return !Tasks.empty(); });
    const std::function<void()> Task = std::move(Tasks.front());
    Tasks.pop_front();
    Held.unlock();
    Task();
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

bool Stream::hasFinished(uint64_t Task) {
  // Pausing here keeps a polling caller from starving the "device" of a core.
  std::unique_lock<std::mutex> Held(Lock);
  return Changed.wait_for(Held, std::chrono::microseconds(100),
                          [&] { return Finished >= Task; });
}

void Stream::waitFor(uint64_t Task) {
  std::unique_lock<std::mutex> Held(Lock);
  Changed.wait(Held, [&] { return Finished >= Task; });
}

Machine &Machine::get() {
  static auto *const Only = new Machine;
  return *Only;
}

Stream *Machine::createStream(bool Blocking) {
  const std::lock_guard<std::mutex> Held(Lock);
  return Streams.emplace_back(new Stream(Blocking));
}

Stream &Machine::stream(void *Handle) {
  if (reinterpret_cast<uintptr_t>(Handle) > 2)
    return *static_cast<Stream *>(Handle);
  static std::once_flag Once;
  std::call_once(Once, [&] { Default = createStream(true); });
  return *Default;
}

std::vector<Stream *> Machine::allStreams() {
  const std::lock_guard<std::mutex> Held(Lock);
  return Streams;
}

void Machine::enqueue(void *Handle, std::function<void()> Task) {
  Stream &Target = stream(Handle);
  const Stream &Legacy = stream(nullptr);
  for (Stream *Other : allStreams())
    if (Other != &Target && Other->isBlocking() && Target.isBlocking() &&
        (Other == &Legacy || &Target == &Legacy))
      Target.enqueue(
          [Other, Last = Other->lastTask()] { Other->waitFor(Last); });
  Target.enqueue(std::move(Task));
}

void Machine::synchronise(void *Handle) {
  stream(Handle).waitFor(stream(Handle).lastTask());
}

void Machine::synchronise() {
  for (Stream *Each : allStreams())
    synchronise(Each);
}

void *Machine::allocate(size_t Size, Memory Kind) {
  void *Pointer = std::calloc(1, Size);
  declare(Pointer, Size, Kind);
  return Pointer;
}

bool Machine::release(void *Pointer) {
  synchronise();
  if (kindOf(Pointer) == Memory::Host)
    return false;
  forget(Pointer);
  std::free(Pointer);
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

Memory Machine::kindOf(const void *Pointer) {
  const std::lock_guard<std::mutex> Held(Lock);
  const auto *Byte = static_cast<const char *>(Pointer);
  auto Next = Ranges.upper_bound(Byte);
  if (Next == Ranges.begin())
    return Memory::Host;
  const auto &[Start, Range] = *--Next;
  return Byte < Start + Range.first ? Range.second : Memory::Host;
}

ThreadPosition &position() {
  thread_local ThreadPosition Position;
  return Position;
}

void runGrid(dim3 Grid, dim3 Block, const std::function<void()> &Thread) {
  ThreadPosition &Now = position();
  Now.GridSize = Grid;
  Now.BlockSize = Block;
  forEachIndex(Grid, Now.Block,
               [&] { forEachIndex(Block, Now.Thread, Thread); });
}

} // namespace standin
