// One pass over the bytes of an upload, for their digest and for what may be
// addresses. A large upload is shared out among the crew.
#ifndef CUINT_RESUME_COMMON_SOURCESCAN_H
#define CUINT_RESUME_COMMON_SOURCESCAN_H

#include "resume/common/Transfer.h"

#include <bitset>

namespace cuint {

class SourceScan {
public:
  /// Has scanned nothing, and so rules nothing out.
  SourceScan() = default;
  /// Words below Lowest are no addresses that matter. For one large row, this
  /// thread runs Meanwhile as others scan; else it does so first.
  explicit SourceScan(const Transfer &Upload, uint64_t Lowest = UINT64_MAX,
                      const std::function<void()> &Meanwhile = nullptr);

  const Digest &content() const { return Content; }

  /// Calls Visit with the parts of Upload that may hold such an address, and
  /// where each goes.
  void forEachDoubtfulPart(
      const Transfer &Upload,
      const std::function<void(std::string_view, uint64_t To)> &Visit) const;

private:
  static constexpr uint64_t PieceSize = 1 << 20;
  static constexpr uint64_t PartSize = 4096;

  Digest scanLargeRow(std::string_view Row, uint64_t Lowest,
                      const std::function<void()> &Meanwhile);

  Digest Content;
  /// For each piece. Empty if any part may hold one.
  std::vector<std::bitset<PieceSize / PartSize>> Doubtful;
};

} // namespace cuint

#endif // CUINT_RESUME_COMMON_SOURCESCAN_H
