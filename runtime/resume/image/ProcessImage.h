// The way of resuming that needs no rerun: a save holds the whole process. It
// sees none of the program's calls, and can join any other way's checkpoint.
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
  /// before the program's own code.
  void enable();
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
