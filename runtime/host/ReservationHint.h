// Steers the addresses that a library reserves with mmap(NULL, ..., PROT_NONE).
// That is how the CUDA driver finds a place for managed memory.
#ifndef CUINT_HOST_RESERVATIONHINT_H
#define CUINT_HOST_RESERVATIONHINT_H

#include "support/Range.h"

#include <atomic>
#include <pthread.h>
#include <sys/mman.h>

namespace cuint {

/// While one exists, its thread's reservations of at least Wanted.Size bytes
/// are asked for at Wanted.Start. There must be only one at a time.
class ReservationHint {
public:
  explicit ReservationHint(const Range &Wanted) {
    Place = Wanted;
    Thread = pthread_self();
  }
  ReservationHint(const ReservationHint &) = delete;
  ~ReservationHint() { Thread = pthread_t(); }

  /// Returns the address for a call of mmap() that names none, or null.
  /// malloc() reserves its arenas with MAP_NORESERVE.
  static void *addressFor(size_t Size, int Access, int Flags) {
    return Access == PROT_NONE && (Flags & MAP_NORESERVE) == 0 &&
                   Thread == pthread_self() && Size >= Place.Size
               ? pointerTo(Place.Start)
               : nullptr;
  }

private:
  static inline std::atomic<pthread_t> Thread{};
  static inline Range Place{};
};

} // namespace cuint

#endif // CUINT_HOST_RESERVATIONHINT_H
