// Second copies of small asynchronous downloads. A program may spin on such a
// flag and clear it at once, so its own buffer cannot be read afterwards. This
// is also much quicker than a host function.
#ifndef CUINT_REPLAY_MAILBOX_H
#define CUINT_REPLAY_MAILBOX_H

#include "memory/AddressSpace.h"
#include "support/Driver.h"

namespace cuint {

/// Made and destroyed with the device's context current.
class Mailbox {
public:
  /// Holds a slot. It must not outlive the mailbox.
  class Letter {
  public:
    Letter(Mailbox &From, char *Slot) : Box(From), Bytes(Slot) {}
    Letter(const Letter &) = delete;
    Letter &operator=(const Letter &) = delete;
    ~Letter() { Box.Free.push_back(Bytes); }

    /// Null while the copy is in progress.
    const char *bytes() const {
      return isPending(Arrived.get()) ? nullptr : Bytes;
    }

  private:
    friend class Mailbox;
    Mailbox &Box;
    char *Bytes;
    Owned<CUevent> Arrived{nullptr, nullptr};
  };

  Mailbox();
  /// Queues a copy of Source. Null if it is too large, or no slot is free.
  std::unique_ptr<Letter> post(const Range &Source, CUstream Stream);

private:
  Owned<void *> Memory;
  std::vector<char *> Free;
};

} // namespace cuint

#endif // CUINT_REPLAY_MAILBOX_H
