// Copies between a device and the bounce buffers, on a stream of its own, so
// that the stop flag never queues behind a snapshot.
#ifndef CUINT_DEVICE_COPYSTREAM_H
#define CUINT_DEVICE_COPYSTREAM_H

#include "cuda/Driver.h"
#include "device/ScanLane.h"

#include <mutex>
#include <set>
#include <vector>

namespace cuint {

/// Made with the device's context current. Any thread may call any member.
class CopyStream {
public:
  enum Direction : uint8_t { ToHost, ToDevice };
  /// Makes Moves, whose host ends lie in the bounce buffer Slot, and waits.
  void copy(Direction Way, const std::vector<Move> &Moves, char *Slot);

private:
  CUcontext Context = currentContext();
  SideStream Stream;
  std::mutex Lock;
  std::set<char *> Pinned;
};

} // namespace cuint

#endif // CUINT_DEVICE_COPYSTREAM_H
