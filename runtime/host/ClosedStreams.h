// Keeps the numbers of the standard streams that the program has closed from
// being given out. The driver makes descriptors whenever it parks or unparks
// the process. One that got such a number would take the program's output, and
// the program could hang or fail to open a file in that place.
#ifndef CUINT_HOST_CLOSEDSTREAMS_H
#define CUINT_HOST_CLOSEDSTREAMS_H

#include <vector>

namespace cuint {

/// While it lives, each closed stream has a placeholder, on which reads and
/// writes fail as they do on a closed descriptor. An image can carry those.
class ClosedStreamGuard {
public:
  ClosedStreamGuard();
  ClosedStreamGuard(const ClosedStreamGuard &) = delete;
  ~ClosedStreamGuard();

private:
  std::vector<int> Placeholders;
};

} // namespace cuint

#endif // CUINT_HOST_CLOSEDSTREAMS_H
