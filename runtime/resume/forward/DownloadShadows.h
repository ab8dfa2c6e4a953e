// Second copies of small asynchronous downloads, and of the ends of larger
// ones. A program may spin on such a flag and clear it at once, so its own
// buffer cannot be trusted afterwards. This is also much quicker than a host
// function.
#ifndef CUINT_RESUME_FORWARD_DOWNLOADSHADOWS_H
#define CUINT_RESUME_FORWARD_DOWNLOADSHADOWS_H

#include "cuda/Driver.h"
#include "device/AddressSpace.h"

namespace cuint {

/// Made and destroyed with the device's context current.
class DownloadShadows {
public:
  static constexpr size_t SlotSize = 1024;

  /// One slot's second copy. It must not outlive its DownloadShadows.
  class Shadow {
  public:
    Shadow(DownloadShadows &From, char *Slot) : Owner(From), Bytes(Slot) {}
    ~Shadow() { Owner.Free.push_back(Bytes); }

    bool hasArrived() const { return !isPending(Arrived.get()); }
    std::string_view bytes() const { return {Bytes, Size}; }

  private:
    friend class DownloadShadows;
    DownloadShadows &Owner;
    char *Bytes;
    size_t Size = 0;
    Owned<CUevent> Arrived{nullptr, nullptr};
  };

  DownloadShadows();
  /// Queues copies of Parts, which must fit a slot together. Null if no slot is
  /// free.
  std::unique_ptr<Shadow> post(const std::vector<Range> &Parts,
                               CUstream Stream);

private:
  Owned<void *> Memory;
  std::vector<char *> Free;
};

} // namespace cuint

#endif // CUINT_RESUME_FORWARD_DOWNLOADSHADOWS_H
