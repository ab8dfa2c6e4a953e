// A stand-in for the CUDA libraries: one device whose memory is the host's and
// whose kernels are host functions, run block by block. It shows that the
// runtime's logic is right, and nothing about a real GPU.
#ifndef CUINT_TEST_STANDIN_MACHINE_H
#define CUINT_TEST_STANDIN_MACHINE_H

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>
#include <vector_types.h>

namespace standin {

/// The largest allocation that succeeds.
constexpr size_t DeviceCapacity = size_t{1} << 30;

/// Runs its tasks in order, on a thread of its own. Never destroyed.
class Stream {
public:
  explicit Stream(bool SynchronisesWithDefault);
  /// Returns the task's number.
  uint64_t enqueue(std::function<void()> Task);
  uint64_t lastTask();
  bool hasFinished(uint64_t Task);
  void waitFor(uint64_t Task);
  bool isBlocking() const { return Blocking; }

private:
  void work();

  bool Blocking;
  std::mutex Lock;
  std::condition_variable Changed;
  std::deque<std::function<void()>> Tasks;
  uint64_t Queued = 0;
  uint64_t Finished = 0;
};

struct HostKernel {
  std::vector<size_t> ParameterSizes;
  /// Copies the arguments, and returns the code of one thread.
  std::function<std::function<void()>(void **)> Bind;
};

enum class Memory : uint8_t { Host, Device, Pinned, Managed };

class Machine {
public:
  static Machine &get();

  Stream *createStream(bool Blocking);
  /// Null and the special handles all mean the one default stream.
  Stream &stream(void *Handle);
  /// Orders Task as CUDA orders work in and around the default stream.
  void enqueue(void *Handle, std::function<void()> Task);
  void synchronise(void *Handle);
  void synchronise();

  void *allocate(size_t Size, Memory Kind);
  bool release(void *Pointer);
  void declare(const void *Start, size_t Size, Memory Kind);
  void forget(const void *Start);
  Memory kindOf(const void *Pointer);

  /// What the test program's device code consists of, by name.
  std::map<std::string, HostKernel> &kernels() { return Kernels; }
  std::map<std::string, void *> &variables() { return Variables; }

private:
  Machine() = default;
  std::vector<Stream *> allStreams();

  std::mutex Lock;
  Stream *Default = nullptr;
  std::vector<Stream *> Streams;
  std::map<const char *, std::pair<size_t, Memory>> Ranges;
  std::map<std::string, HostKernel> Kernels;
  std::map<std::string, void *> Variables;
};

struct ThreadPosition {
  uint3 Thread;
  uint3 Block;
  dim3 BlockSize;
  dim3 GridSize;
};

ThreadPosition &position();
void runGrid(dim3 Grid, dim3 Block, const std::function<void()> &Thread);

/// The driver function of that name, or null.
void *driverFunction(const std::string &Name);

} // namespace standin

#endif // CUINT_TEST_STANDIN_MACHINE_H
