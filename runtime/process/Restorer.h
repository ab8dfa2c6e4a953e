// Replaces the calling process by a list of system calls. They run from a range
// of addresses that neither it nor the image uses, since all other code goes
// away.
#ifndef CUINT_PROCESS_RESTORER_H
#define CUINT_PROCESS_RESTORER_H

#include "host/LibcHooks.h"
#include "store/ProcessState.h"

#include <vector>

namespace cuint {

/// Until run(), nothing of the process has been changed. Members throw Failure.
class Restorer {
public:
  /// Finds room for itself and for StagedBytes, clear of the image's Mappings.
  Restorer(const std::vector<SavedMapping> &Mappings, uint64_t StagedBytes);
  Restorer(const Restorer &) = delete;
  ~Restorer();

  /// Reserved addresses, where memory can wait for its move to its own place.
  const Range &stage() const { return Stage; }

  /// Returns the address of a copy that lasts for all the calls.
  uint64_t keep(std::string_view Bytes);
  template <typename T> uint64_t keepValue(const T &Value) {
    return keep({reinterpret_cast<const char *>(&Value), sizeof Value});
  }

  /// If a call that is needed fails, the process exits with a message.
  void add(const SystemCall &Call, bool IsNeeded = true);
  /// Adds the calls that unmap all but the restorer and its stage.
  void addClearing();

  /// Ends all other threads, makes the calls, and enters the image with
  /// Handover. It must be called on the main thread, with all signals blocked.
  [[noreturn]] void run(const ProcessState &Saved, std::string_view Handover);

  /// In the restored process: returns what was handed over, and unmaps the
  /// rest.
  static std::string collect(const void *Handover);

private:
  struct Step {
    long Number;
    std::array<long, 6> Arguments;
    long IsNeeded;
  };

  /// The code, and then what has been kept.
  Range Own{};
  Range Stage{};
  uint64_t Used = HostPageSize;
  std::vector<Step> Steps;
};

} // namespace cuint

#endif // CUINT_PROCESS_RESTORER_H
