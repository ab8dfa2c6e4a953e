#include "launch/PointerRebaser.h"

#include "device/Words.h"
#include "support/Algorithms.h"

#include <algorithm>
#include <map>

namespace cuint {
namespace {

/// How far from its object a pointer is taken to stray.
constexpr uint64_t Straying = 64 << 20;

} // namespace

PointerRebaser::PointerRebaser(const Device &Gpu) {
  std::vector<Landmark> All;
  std::map<std::string, uint64_t> Namesakes;
  for (const Variable &Each : Gpu.addresses().variables(Gpu.slot()))
    All.push_back({(digestOf(Each.Name).Low + Namesakes[Each.Name]++) * 2 + 1,
                   Each.Bytes.Start, Each.Bytes.Size});
  for (const auto &[Key, Bytes] : Gpu.addresses().regions().byKey())
    All.push_back({Key * 2, Bytes.Start, Bytes.Size});
  group(std::move(All));
}

PointerRebaser::PointerRebaser(const std::vector<Landmark> &Saved,
                               const PointerRebaser &Now) {
  group(Saved);
  std::map<uint64_t, uint64_t> Starts;
  for (const Cluster &Each : Now.Clusters)
    for (const Landmark &Member : Each.Members)
      Starts[Member.Key] = Member.Start;
  for (Cluster &Each : Clusters) {
    Each.Shift = Starts[Each.Members.front().Key] - Each.Members.front().Start;
    for (const Landmark &Member : Each.Members)
      if (Starts[Member.Key] == 0 ||
          Starts[Member.Key] - Member.Start != Each.Shift)
        throw MovedMemory(
            "its threads hold pointers to variables, or to managed or "
            "pinned memory, that lie otherwise in this run; run the job "
            "under 'setarch -R' from its start");
  }
}

void PointerRebaser::group(std::vector<Landmark> All) {
  sortBy(All, [](auto &Each) { return std::pair(Each.Key % 2, Each.Start); });
  for (const Landmark &Next : All) {
    // No pointer is made from a gate, so it may lie anywhere.
    if (Next.Size == 0)
      continue;
    if (Clusters.empty() ||
        Clusters.back().Members.back().Key % 2 != Next.Key % 2 ||
        Next.Start > Clusters.back().End + Straying)
      Clusters.emplace_back();
    Clusters.back().Members.push_back(Next);
    Clusters.back().End = std::max(Clusters.back().End, Next.Start + Next.Size);
  }
}

std::optional<size_t> PointerRebaser::clusterOf(uint64_t Pointer,
                                                uint64_t Reach) const {
  if (!couldBeAddress(Pointer) || Arena::contains(Pointer))
    return std::nullopt;
  std::optional<size_t> Nearest;
  uint64_t Least = Reach;
  for (size_t Index = 0; Index < Clusters.size(); ++Index) {
    const std::vector<Landmark> &Members = Clusters[Index].Members;
    const auto Next =
        std::upper_bound(Members.begin(), Members.end(), Pointer,
                         [](uint64_t Value, const Landmark &Each) {
                           return Value < Each.Start;
                         });
    uint64_t Distance = Next == Members.end() ? Reach : Next->Start - Pointer;
    if (Next != Members.begin())
      Distance = std::min(
          Distance,
          Pointer - std::min(Pointer, Next[-1].Start + Next[-1].Size - 1));
    if (Distance < Least) {
      Least = Distance;
      Nearest = Index;
    }
  }
  return Nearest;
}

bool PointerRebaser::isAtOne(uint64_t Pointer) const {
  return clusterOf(Pointer, 1 << PageBits).has_value();
}

void PointerRebaser::note(uint64_t Pointer) {
  if (const std::optional<size_t> Index = clusterOf(Pointer, Straying))
    Clusters[*Index].IsNoted = true;
}

std::vector<Landmark> PointerRebaser::noted() const {
  std::vector<Landmark> All;
  for (const Cluster &Each : Clusters)
    if (Each.IsNoted)
      All.insert(All.end(), Each.Members.begin(), Each.Members.end());
  return All;
}

uint64_t PointerRebaser::translate(uint64_t Pointer) const {
  const std::optional<size_t> Index = clusterOf(Pointer, Straying);
  return Index ? Pointer + Clusters[*Index].Shift : Pointer;
}

} // namespace cuint
