#include "mpi/Traffic.h"

#include "support/Algorithms.h"
#include "support/Range.h"

#include <cstring>
#include <string>
#include <utility>

namespace cuint {
namespace {

int intOf(uintptr_t Word) {
  return static_cast<int>(static_cast<unsigned>(Word));
}

std::vector<uintptr_t> handlesAt(uintptr_t Address, int Count) {
  const unsigned Size = mpiInterface()->RequestSize;
  std::vector<uintptr_t> Handles(Address == 0 ? 0 : std::max(Count, 0));
  for (uintptr_t &Each : Handles)
    std::memcpy(&Each, pointerTo(std::exchange(Address, Address + Size)), Size);
  return Handles;
}

/// Returns what a call adds to the messages that are not received. A collective
/// counts as one from its first rank to each other.
int64_t weightOf(const TrafficRole &Role, const uintptr_t *Arguments) {
  if (Role.Communicator >= 0) {
    const auto [Rank, Size] = placeIn(Arguments[Role.Communicator]);
    return Rank == 0 ? Size - 1 : -1;
  }
  // The other negative rank is MPI_PROC_NULL.
  const auto HasPeer = [&](int Index) {
    return Index >= 0 && (intOf(Arguments[Index]) >= 0 ||
                          intOf(Arguments[Index]) == mpiInterface()->AnySource);
  };
  return (HasPeer(Role.Destination) ? 1 : 0) -
         (Role.ReceivesProbed || HasPeer(Role.Source) ? 1 : 0);
}

} // namespace

TrafficRole trafficRoleOf(std::string_view Name, std::string_view Parameters) {
  std::string Verb(Name.substr(std::strlen("MPI_")));
  for (char &Letter : Verb)
    Letter |= Letter == '_' ? 0 : 'a' - 'A';
  const auto Has = [&](std::initializer_list<const char *> Parts) {
    return anyOf(Parts, [&](const char *Part) {
      return Verb.find(Part) != std::string::npos;
    });
  };
  const auto Is = [&](std::initializer_list<std::string_view> Starts) {
    return startsWithAny(Verb, Starts);
  };
  TrafficRole Role;
  Role.Last = static_cast<int>(Parameters.size()) - 1;
  Role.Tests = Is({"test"});
  Role.What = Is({"wait", "test"})   ? TrafficRole::Completes
              : Is({"start"})        ? TrafficRole::Activates
              : Is({"request_free"}) ? TrafficRole::FreesRequest
              : Is({"file_open", "win_create", "win_allocate"})
                  ? TrafficRole::Opens
              : Is({"file_close", "win_free"}) ? TrafficRole::Closes
              : Has({"_init"})                 ? TrafficRole::Prepares
              : Is({"i"}) && !Has({"probe"})   ? TrafficRole::Starts
                                               : TrafficRole::Blocks;
  if (Is({"wait", "test", "start"}))
    Role.Requests = Has({"all"})    ? TrafficRole::All
                    : Has({"any"})  ? TrafficRole::Any
                    : Has({"some"}) ? TrafficRole::Some
                                    : TrafficRole::One;
  if (Has({"send"}) && !Is({"psend"}))
    Role.Destination = 3;
  Role.ReceivesProbed = Has({"mrecv"});
  if (Has({"recv"}))
    Role.Source = static_cast<int>(Parameters.find('s'));
  if (Has({"gather", "reduce", "scatter", "alltoall", "bcast", "scan",
           "barrier"}) &&
      !Has({"_local"}))
    Role.Communicator = Role.Last - (Role.What == TrafficRole::Prepares ? 2
                                     : Role.What == TrafficRole::Starts ? 1
                                                                        : 0);
  return Role;
}

void Traffic::forget(uintptr_t Handle) {
  if (const auto Found = Active.find(Handle); Found != Active.end())
    Active.erase(Found);
}

void Traffic::complete(const TrafficRole &Role, const uintptr_t *Arguments,
                       const std::vector<uintptr_t> &Handles) {
  // After the requests comes a flag, an index, or a count and the indices.
  const auto Answer = [&] {
    return *pointerTo<int>(
        Arguments[Role.Requests == TrafficRole::One ? 1 : 2]);
  };
  if (Role.Requests == TrafficRole::Some)
    for (int Each = 0; Each < Answer(); ++Each)
      forget(Handles[pointerTo<int>(Arguments[3])[Each]]);
  else if (Role.Requests == TrafficRole::Any && Answer() >= 0)
    forget(Handles[Answer()]);
  else if (Role.Requests != TrafficRole::Any && (!Role.Tests || Answer() != 0))
    for (const uintptr_t Handle : Handles)
      forget(Handle);
}

int Traffic::count(const TrafficRole &Role, const uintptr_t *Arguments,
                   const std::function<int()> &Make) {
  std::vector<uintptr_t> Handles;
  if (Role.Requests != TrafficRole::One)
    Handles = handlesAt(Arguments[1], intOf(Arguments[0]));
  else if (Role.What >= TrafficRole::Activates &&
           Role.What <= TrafficRole::FreesRequest)
    Handles = handlesAt(Arguments[0], 1);
  if (const int Error = Make())
    return Error;
  const int64_t Weight = weightOf(Role, Arguments);
  const auto Made = [&] { return handlesAt(Arguments[Role.Last], 1).front(); };
  const std::lock_guard<std::mutex> Held(Lock);
  switch (Role.What) {
  case TrafficRole::Starts:
    Active.insert(Made());
    [[fallthrough]];
  case TrafficRole::Blocks:
    Now.Unreceived += Weight;
    break;
  case TrafficRole::Prepares:
    Persistent[Made()] = Weight;
    break;
  case TrafficRole::Activates:
    for (const uintptr_t Handle : Handles) {
      Active.insert(Handle);
      Now.Unreceived += valueOr(Persistent, Handle);
    }
    break;
  case TrafficRole::Completes:
    complete(Role, Arguments, Handles);
    break;
  case TrafficRole::FreesRequest:
    forget(Handles.front());
    Persistent.erase(Handles.front());
    break;
  case TrafficRole::Opens:
  case TrafficRole::Closes:
    Now.Open += Role.What == TrafficRole::Opens ? 1 : -1;
  }
  return 0;
}

Traffic::Balance Traffic::balance() const {
  const std::lock_guard<std::mutex> Held(Lock);
  return {Now.Unreceived, Now.Open + static_cast<int64_t>(Active.size())};
}

} // namespace cuint
