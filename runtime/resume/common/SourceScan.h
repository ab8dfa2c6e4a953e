// One pass over the bytes of an upload, for their digest and for what may be
// addresses. A large upload is shared out among the thread pool.
#ifndef CUINT_RESUME_COMMON_SOURCESCAN_H
#define CUINT_RESUME_COMMON_SOURCESCAN_H

#include "resume/common/Transfer.h"

#include <bitset>

namespace cuint {

class SourceScan {
public:
  /// Makes an empty scan, which rules nothing out.
  SourceScan() = default;
  /// Scans Upload for words from Lowest up. This thread runs Meanwhile while
  /// others scan one large row, and before the scan for any other upload.
  explicit SourceScan(const Transfer &Upload, uint64_t Lowest = UINT64_MAX,
                      const std::function<void()> &Meanwhile = nullptr);

  const Digest &content() const { return Content; }

  /// Calls Visit with each part of Upload that may hold an address, and with
  /// where it goes.
  void forEachDoubtfulPart(
      const Transfer &Upload,
      const std::function<void(std::string_view, uint64_t To)> &Visit) const;

private:
  static constexpr uint64_t PieceSize = 1 << 20;
  static constexpr uint64_t PartSize = 4096;

  Digest scanLargeRow(std::string_view Row, uint64_t Lowest,
                      const std::function<void()> &Meanwhile);

  Digest Content;
  /// For each piece, the parts that may hold an address. Empty means all.
  std::vector<std::bitset<PieceSize / PartSize>> Doubtful;
};

} // namespace cuint

#endif // CUINT_RESUME_COMMON_SOURCESCAN_H
