// A child process that does nothing but keep this one's private memory as it
// was, and send parts of it on request. Pages are copied only as the job
// changes them. The program gets no signal from it, and wait() does not see it.
#ifndef CUINT_PROCESS_FORKEDCOPY_H
#define CUINT_PROCESS_FORKEDCOPY_H

#include "support/Range.h"

#include <array>
#include <mutex>
#include <string>
#include <sys/types.h>

namespace cuint {

bool isZeroPage(const void *Page);

class ForkedCopy {
public:
  /// Throws Failure.
  ForkedCopy() = default;
  ForkedCopy(const ForkedCopy &) = delete;
  ~ForkedCopy();

  /// Makes the child. All signals must be blocked. It neither allocates nor
  /// takes a lock, and the child changes nothing in its caller's frame.
  void take();

  /// Returns the child's directory in /proc. Throws Failure if take() has
  /// failed.
  std::string directory() const;

  /// Any thread may call it, for up to MaxBlobSize bytes. Pages that cannot be
  /// read give zeros. It is faster if the caller knows that a load from them
  /// cannot fault. Throws Failure.
  void read(const Range &Pages, bool IsReadable, char *Out);

private:
  /// A socket to one of the child's threads.
  struct Connection {
    Connection();
    Connection(const Connection &) = delete;
    ~Connection();

    /// The parent's end, and the child's.
    std::array<int, 2> Ends{-1, -1};
    std::mutex Lock;
  };

  [[noreturn]] void serve();

  /// One thread would take half a second over what the driver keeps of cuBLAS.
  static constexpr size_t ThreadCount = 4;
  std::array<Connection, ThreadCount> Connections;
  pid_t Child = 0;
  int Error = 0;
};

} // namespace cuint

#endif // CUINT_PROCESS_FORKEDCOPY_H
