// The way of resuming that needs no rerun: a save holds the whole process. It
// sees none of the program's calls, and can join any other way's checkpoint.
//
// A save goes in these steps.
//
// 1. It interrupts the kernel, and waits for the GPU.
// 2. It holds each thread of the program in a handler of signal 33, which glibc
//    lets nobody block. A thread that is inside the C library, the loader or
//    the driver is asked again until it is out, since it may have a lock that
//    the next steps need.
// 3. It digests the large allocations and sets them aside: each is exported as
//    a descriptor and unmapped. So the pause does not grow with them. Managed
//    memory is copied to the host and freed, so the pause does grow with that.
// 4. NVIDIA's checkpoint API parks the process: it moves the rest of the GPU's
//    state to the host's memory, and closes the device.
// 5. It stops the driver's threads for an instant, and forks.
// 6. It unparks, maps the allocations again, and lets the threads go. The
//    forked memory is written in the background. A stop stays parked, and
//    writes at once.
//
// A resume begins before main. It verifies the image, rolls the files back, and
// builds the memory and descriptors beside its own. A list of system calls,
// which runs from a place that neither process uses, then swaps them in. The
// threads start again in their handlers, and the driver unparks the process.
//
// Managed memory must come back at its old addresses. The driver reserves those
// with mmap, which the runtime steers to a fixed range. Only whole reservations
// can be steered, so cudaMallocManaged cuts allocations of up to 16 MiB from
// larger ones. Advice from cudaMemAdvise is given again after each save. The
// pages then start on the GPU, or where that advice puts them.
//
// The driver takes a new process ID for a fork, and locks name their owners by
// thread ID. That is why the process keeps showing its old IDs, and why no new
// thread may get one of those.
#ifndef CUINT_RESUME_IMAGE_PROCESSIMAGE_H
#define CUINT_RESUME_IMAGE_PROCESSIMAGE_H

#include "process/InputLog.h"
#include "resume/common/ResumeStrategy.h"
#include "resume/common/Session.h"
#include "resume/image/Arrival.h"
#include "resume/image/DeviceImages.h"

namespace cuint {

class ProcessImage {
public:
  enum class Outcome : uint8_t {
    Taken,
    /// This is the process that a new run has restored.
    Restored,
  };

  explicit ProcessImage(Session &Owner) : Run(Owner) {}

  /// Has saves hold an image, unless this process can have none. It comes
  /// before the program's own code. GuardsOutput says that the program calls
  /// cuint_is_catching_up.
  void enable(bool GuardsOutput);
  /// Checks the driver, and has the GPU's large allocations made for images.
  void addDevice(DeviceState &Added) CUINT_LOCKED;

  /// Whether a save should try for one now. Any thread may ask.
  bool isDue() const;

  /// Adds the image to Next, having called AddHistory with all threads held.
  /// The job must be quiesced, and its GPUs idle. With IsLast the threads stay
  /// held and the process parked. Throws Failure, after which the job can go
  /// on.
  Outcome capture(Capture &Next, const std::function<void()> &AddHistory,
                  bool IsLast) CUINT_LOCKED;

private:
  void requireNoOutsiders() const;
  void resume(const Arrival &Given, DeviceImages &Gpus) CUINT_LOCKED;

  Session &Run;
  /// It is never destroyed, since hooks use it.
  InputLog *Inputs = nullptr;
  /// What the process had from its start. The children are a shell's, as for
  /// >(tee).
  std::vector<InheritedDescriptor> Inherited;
  std::vector<std::string> Children;
};

} // namespace cuint

#endif // CUINT_RESUME_IMAGE_PROCESSIMAGE_H
