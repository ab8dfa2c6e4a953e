// Counts a rank's messages, so that the ranks can tell at a mark whether any is
// in flight.
#ifndef CUINT_MPI_TRAFFIC_H
#define CUINT_MPI_TRAFFIC_H

#include "mpi/Link.h"

#include <string_view>
#include <unordered_map>
#include <unordered_set>

namespace cuint {

/// What a function of MPI does to messages. Its name tells, since the standard
/// orders all parameters alike.
struct TrafficRole {
  enum Kind : uint8_t {
    Blocks,
    Starts,
    /// It makes a persistent request.
    Prepares,
    Activates,
    Completes,
    FreesRequest,
    /// A file or a window has state of its own while it is open.
    Opens,
    Closes,
  };
  /// Which of its requests a call takes.
  enum Extent : uint8_t { One, All, Any, Some };

  Kind What = Blocks;
  Extent Requests = One;
  bool Tests = false;
  bool ReceivesProbed = false;
  /// Indices of parameters, or -1.
  int Destination = -1;
  int Source = -1;
  int Communicator = -1;
  int Last = -1;
};

/// Parameters has a letter for each, as in MpiCalls.def.
TrafficRole trafficRoleOf(std::string_view Name, std::string_view Parameters);

/// Any thread may call any member.
class Traffic {
public:
  struct Balance {
    /// The messages sent, less those received. The ranks' sum is 0 if none is
    /// in flight.
    int64_t Unreceived = 0;
    /// The requests, files and windows that are open.
    int64_t Open = 0;
  };

  /// Make is to make the call with those Arguments, and return its status.
  int count(const TrafficRole &Role, const uintptr_t *Arguments,
            const std::function<int()> &Make);
  Balance balance() const;

private:
  void complete(const TrafficRole &Role, const uintptr_t *Arguments,
                const std::vector<uintptr_t> &Handles);
  void forget(uintptr_t Handle);

  mutable std::mutex Lock;
  Balance Now;
  /// Open MPI gives one handle to all requests that are complete at once.
  std::unordered_multiset<uintptr_t> Active;
  /// What each start of a persistent request adds to Unreceived.
  std::unordered_map<uintptr_t, int64_t> Persistent;
};

} // namespace cuint

#endif // CUINT_MPI_TRAFFIC_H
