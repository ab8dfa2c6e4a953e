// The arena's large mappings, which can be set aside while the process is
// parked. The driver would otherwise copy them to the host and back, at about 2
// GiB/s.
//
// To set memory aside is to export it as a descriptor and unmap it. It stays on
// the GPU, and the descriptor keeps it alive.
#ifndef CUINT_DEVICE_LARGEMAPPINGS_H
#define CUINT_DEVICE_LARGEMAPPINGS_H

#include "cuda/Driver.h"
#include "support/Range.h"

#include <functional>
#include <map>
#include <vector>

namespace cuint {

/// The device's context must be current. Members throw Failure.
class LargeMappings {
public:
  LargeMappings(const CUmemAllocationProp &Kind,
                const std::vector<CUmemAccessDesc> &Granted)
      : Properties(Kind), Access(Granted) {}
  LargeMappings(const LargeMappings &) = delete;
  ~LargeMappings();

  /// Has later mappings be of this kind.
  void enable() { IsEnabled = true; }
  /// Maps new memory at Place, as mapNewMemory() does. Returns false if it
  /// cannot, or if this memory could not be set aside.
  bool map(const Range &Place, const std::function<void()> &Clear);
  /// Forgets a mapping, if it is one of these. The caller has unmapped it.
  void forget(uint64_t Start);
  std::vector<Range> places() const;

  /// The GPU must be idle until takeBack(), which also undoes a part of this.
  void setAside();
  void takeBack();
  /// In a restored process: maps new memory wherever some was set aside.
  void replace();
  /// Moves the contents to memory that has never been exported, since the
  /// driver parks a process only without such memory.
  void withdrawExports(const SideStream &Side);

private:
  struct Mapping {
    uint64_t Size;
    /// It is 0 while the memory is set aside.
    CUmemGenericAllocationHandle Memory = 0;
    /// An imported handle cannot be exported again, so this stays open.
    int Export = -1;
  };

  /// Each may take a descriptor, and programs are often limited to 1024.
  static constexpr size_t MostMappings = 256;

  CUmemGenericAllocationHandle create(uint64_t Size) const;
  /// Takes over Memory, and releases it on failure.
  void attach(uint64_t Start, Mapping &Own,
              CUmemGenericAllocationHandle Memory);
  void detach(uint64_t Start, Mapping &Own);
  void drop(Mapping &Own);

  const Driver &Api = driver();
  const CUmemAllocationProp &Properties;
  const std::vector<CUmemAccessDesc> &Access;
  std::map<uint64_t, Mapping> All;
  bool IsEnabled = false;
};

} // namespace cuint

#endif // CUINT_DEVICE_LARGEMAPPINGS_H
