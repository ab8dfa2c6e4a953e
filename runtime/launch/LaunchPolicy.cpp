#include "launch/LaunchPolicy.h"

#include "support/Algorithms.h"

#include <algorithm>

namespace cuint {
namespace {

constexpr Duration MaxCredit = std::chrono::milliseconds(100);
/// Overhead is held to one part in this many.
constexpr int Share = 100;
/// Once a kernel has had this many short launches supervised in a row, it gets
/// only a quarter of the Share.
constexpr unsigned MaxRepeats = 16;
constexpr unsigned MaxNovelties = 64;
/// An armed gate delays each wave of blocks by a read from memory. That hides
/// in the launch's own time, and can be a third of it if the blocks are brief.
constexpr Duration GateTimePerBlock = std::chrono::nanoseconds(1);

} // namespace

LaunchPolicy::LaunchPolicy(Duration AllowedLatency, Clock::time_point Now)
    : Latency(AllowedLatency), Credit(MaxCredit), CreditedUntil(Now) {}

bool LaunchPolicy::paysForItself(Duration Work, Duration Overhead) const {
  return Work >= Latency || Work / Share >= Overhead;
}

bool LaunchPolicy::shouldSupervise(const Candidate &Launch,
                                   const std::vector<Digest> &Arguments,
                                   bool FollowsWait, Clock::time_point Now) {
  Credit = std::min(MaxCredit, Credit + (Now - CreditedUntil) / Share);
  CreditedUntil = Now;

  Experience &Known = Kernels[Launch.Kernel];
  const bool IsRepeat = isAmong(Launch.Fingerprint, Known.Recent);
  if (!IsRepeat)
    Known.Recent[Known.Seen++ % Known.Recent.size()] = Launch.Fingerprint;
  const uint64_t VaryingBefore = Known.Varying;
  for (size_t Index = 0;
       Index < std::min(Arguments.size(), Known.Arguments.size()); ++Index)
    if (Arguments[Index] != Known.Arguments[Index])
      Known.Varying |= uint64_t{1} << Index % 64;
  Known.Arguments = Arguments;
  if (Known.Blocks == 0)
    return true;

  if (paysForItself(expected(Launch), Known.Overhead))
    return true;
  // Half of the credit is saved for launches unlike the recent ones.
  if (Credit <= (IsRepeat ? MaxCredit / 2 : Duration::zero()))
    return false;
  // An argument that has been steady so far may well be the amount of work.
  const bool IsSurprise = Known.Varying != VaryingBefore;
  if (unsigned &Spent = IsRepeat      ? Known.Repeats
                        : FollowsWait ? Known.NoveltiesAfterWaits
                                      : Known.Novelties;
      Spent < (IsRepeat ? MaxRepeats : MaxNovelties))
    ++Spent;
  else if (!IsSurprise && Now - Known.LastOnCredit < 4 * Share * Known.Overhead)
    return false;
  Known.LastOnCredit = Now;
  return true;
}

Duration LaunchPolicy::expected(const Candidate &Launch) const {
  const auto Found = Kernels.find(Launch.Kernel);
  if (Found == Kernels.end() || Found->second.Blocks == 0)
    return {};
  const double Growth =
      std::clamp(static_cast<double>(Launch.Blocks) /
                     static_cast<double>(Found->second.Blocks),
                 1.0, 1e5);
  return std::chrono::duration_cast<Duration>(Found->second.Work * Growth);
}

void LaunchPolicy::measured(const Candidate &Launch, Duration Work,
                            Duration Overhead) {
  Experience &Known = Kernels[Launch.Kernel];
  Overhead += GateTimePerBlock * Launch.Blocks;
  if (paysForItself(Work, Overhead))
    Known.Varying = Known.Repeats = Known.Novelties =
        Known.NoveltiesAfterWaits = 0;
  // A first launch is always supervised, and pays for loading its code.
  else if (Known.Blocks != 0)
    Credit -= Overhead;
  Known.Blocks = Launch.Blocks;
  Known.Work = Work;
  Known.Overhead = Overhead;
}

void LaunchPolicy::refused(const Candidate &Launch, Duration Spent) {
  using namespace std::chrono_literals;
  // Nothing has been learned of the kernel's own time.
  const Experience &Known = Kernels[Launch.Kernel];
  Candidate AsMeasured = Launch;
  AsMeasured.Blocks = Known.Blocks != 0 ? Known.Blocks : Launch.Blocks;
  // A long wait was for earlier work, which the job would have waited for too.
  measured(AsMeasured, Known.Work, std::clamp<Duration>(Spent, 100us, 1ms));
}

} // namespace cuint
