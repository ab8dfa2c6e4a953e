// All the memory of one device of a program with marks. A rerun jumps over the
// work that led there, so nothing is left to it.
#ifndef CUINT_RESUME_MARKS_MARKEDIMAGE_H
#define CUINT_RESUME_MARKS_MARKEDIMAGE_H

#include "resume/marks/RelocationTable.h"

namespace cuint {

/// The device's context must be current, and its memory at rest.
struct MarkedImager {
  Device &Gpu;
  SnapshotTools &Tools;
  RelocationTable &FirstMark;
  /// The host is at the mark too. Only then can managed and pinned memory be
  /// saved, and scratch space be left out.
  bool IsAtMark;
};

/// Adds the device's blobs to Out. Sets HasStrays if they hold an address that
/// a rerun cannot put right.
DeviceImage saveImage(const MarkedImager &From, BlobWriter &Out,
                      bool &HasStrays);
/// Loads Image from the blob Next on. Throws Refusal if it does not fit.
void restoreImage(const MarkedImager &To, const DeviceImage &Image,
                  const Generation &Data, size_t &Next);

} // namespace cuint

#endif // CUINT_RESUME_MARKS_MARKEDIMAGE_H
