// A stand-in for the CUDA libraries: devices whose memory is the host's and
// whose kernels are host functions, run block by block. It shows that the
// runtime's logic is right, and nothing about a real GPU.
//
// STAND_IN_DEVICES sets the number of devices, STAND_IN_CAPACITY the memory of
// each, and STAND_IN_REACHES_HOST lets kernels follow host pointers. With
// STAND_IN_COUNT, it says at exit how many kernels have run. Its kernels seem
// to be built for STAND_IN_ARCHITECTURE. Each copy for the runtime's writer
// takes STAND_IN_WRITER_DELAY milliseconds, and each allocation by the driver
// STAND_IN_ALLOCATION_DELAY. fsync only waits, for
// STAND_IN_SYNC_DELAY milliseconds. A process with managed memory cannot be
// parked, and none can get its devices again while the file STAND_IN_TAKEN
// exists. The driver's downloads fail on the thread whose name is
// STAND_IN_FAILING_READER. clock64() runs STAND_IN_CLOCK_SPEED times as fast,
// which shortens the kernels that spin on it. STAND_IN_SERIAL goes into its
// UUIDs. Pause.h has more settings.
#ifndef CUINT_TEST_STANDIN_MACHINE_H
#define CUINT_TEST_STANDIN_MACHINE_H

#include "Pause.h"

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>
#include <vector_types.h>

namespace cuint_stand_in {

size_t setting(const char *Name, size_t Default);
inline size_t deviceCapacity() {
  return setting("STAND_IN_CAPACITY", size_t{1} << 30);
}

class Stream;

/// The work that was captured from one stream, in order.
using Graph = std::vector<std::function<void()>>;

/// It serves as its own context.
struct Device {
  std::atomic<bool> Faulted{false};
  std::atomic<size_t> Mapped{0};
  Stream *Legacy = nullptr;
  std::vector<Stream *> Streams;
  /// The one variable that each device has to itself.
  std::array<void *, 2> Gate{};
};

/// The calling thread's; null before its first call.
Device *&currentDevice();
/// Of that one. Only what is mapped counts as taken.
size_t freeMemory();

/// Runs its tasks in order, on a thread of its own. Never destroyed.
class Stream {
public:
  Stream(Device &Where, bool SynchronisesWithDefault);
  /// Returns the task's number. An empty task ends the thread.
  uint64_t enqueue(std::function<void()> Task);
  uint64_t lastTask();
  bool hasFinished(uint64_t Task, bool Sleeps = true);
  void waitFor(uint64_t Task);
  bool isBlocking() const { return Blocking; }
  Device &device() const { return Owner; }
  /// While it is set, work goes there and does not run.
  std::atomic<Graph *> &capture() { return Capture; }

private:
  void work();

  std::atomic<Graph *> Capture{nullptr};
  Device &Owner;
  bool Blocking;
  std::mutex Lock;
  std::condition_variable Changed;
  std::deque<std::function<void()>> Tasks;
  uint64_t Queued = 0;
  uint64_t Finished = 0;
};

struct Event {
  Stream *Owner = nullptr;
  uint64_t Task = 0;
  /// Nanoseconds, once the task has run.
  std::shared_ptr<int64_t> Time;
};

struct HostKernel {
  std::vector<size_t> ParameterSizes;
  /// Copies the arguments, and returns the code of the whole grid.
  std::function<std::function<void()>(dim3, dim3, void **)> Bind;
};

/// A texture handle is one more than its index.
struct Texture {
  const int *Values;
  size_t Width;
};

enum class Memory : uint8_t { Host, Device, Pinned, Managed };

class Machine {
public:
  static Machine &get();

  Device &device(int Ordinal) { return Devices.at(Ordinal); }
  int ordinalOf(const Device &Which) const {
    return static_cast<int>(&Which - Devices.data());
  }
  /// Makes the first one current if none is.
  Device &current();

  Stream *createStream(bool Blocking);
  void destroyStream(void *Handle);
  /// Handle may be null, or one of the two special ones.
  Stream &stream(void *Handle);
  /// Orders Task as CUDA orders work in and around the default stream.
  uint64_t enqueue(void *Handle, std::function<void()> Task);
  /// These give CUDA's error code, which is the same in both APIs.
  int synchronise(void *Handle);
  int synchronise();
  int query(void *Handle);
  void record(Event &Which, void *Handle);
  static int query(const Event &Which);
  static int synchronise(const Event &Which);
  static int elapsed(float *Milliseconds, const Event &Start, const Event &End);

  void *allocate(size_t Size, Memory Kind);
  /// Finds its addresses as the real driver does.
  void *reserveManaged(size_t Size);
  bool release(void *Pointer);
  /// Keeps only the last advice for each address, until its memory is freed.
  void advise(const void *Start, int Kind) { Advice[Start] = Kind; }
  int adviceFor(const void *Start) { return Advice[Start]; }
  void declare(const void *Start, size_t Size, Memory Kind);
  void forget(const void *Start);
  Memory kindOf(const void *Pointer);
  bool hasAny(Memory Kind);
  /// Work that is queued meanwhile ends the process.
  void park(bool Value) { IsParked = Value; }
  /// The start and size of the allocation that holds Pointer; zeros if none.
  std::pair<const char *, size_t> allocationOf(const void *Pointer);

  /// What the test program's device code consists of, by name.
  std::map<std::string, HostKernel> &kernels() { return Kernels; }
  std::map<std::string, void *> &variables() { return Variables; }
  /// The device's addresses of pinned memory, where they are not the host's.
  std::map<void *, void *> &views() { return Views; }
  void *viewOf(void *Pinned) const {
    return Views.count(Pinned) != 0 ? Views.at(Pinned) : Pinned;
  }
  std::array<Texture, 8> &textures() { return Textures; }

private:
  Machine() = default;
  std::vector<Stream *> streamsOf(Device &Which);

  std::mutex Lock;
  std::atomic<bool> IsParked{false};
  std::array<Device, 4> Devices;
  /// Keeps those that are destroyed, too, from the leak checker.
  std::vector<Stream *> AllStreams;
  std::map<const char *, std::pair<size_t, Memory>> Ranges;
  std::map<void *, size_t> Reservations;
  std::map<const void *, int> Advice;
  std::map<std::string, HostKernel> Kernels;
  std::map<std::string, void *> Variables;
  std::map<void *, void *> Views;
  std::array<Texture, 8> Textures{};
};

struct ThreadPosition {
  uint3 Thread;
  uint3 Block;
  dim3 BlockSize;
  dim3 GridSize;
};

ThreadPosition &position();
void runGrid(dim3 Grid, dim3 Block, Pause Point,
             const std::function<void()> &Thread);
/// Nanoseconds, by a clock that the runtime does not touch.
int64_t deviceTime();
/// What clock64() gives.
int64_t deviceTicks();

/// Sets the calling thread's last error, unless Error is none.
int report(int Error);

char *variableFor(const void *Shadow);

/// The driver function of that name, or null.
void *driverFunction(const std::string &Name);

} // namespace cuint_stand_in

#endif // CUINT_TEST_STANDIN_MACHINE_H
