#include "device/Regions.h"

#include "support/Algorithms.h"
#include "support/Digest.h"

namespace cuint {

void Regions::insert(uint64_t Key, const Range &Bytes, uint64_t HostStart) {
  ByKey[Key] = Bytes;
  KeyByStart[Bytes.Start] = KeyByStart[HostStart] = Key;
  Sum += digestOfAll(Key, Bytes.Start, Bytes.Size).Low;
}

void Regions::add(const Range &Bytes, uint64_t HostStart) {
  // A library may have freed the earlier one.
  remove(HostStart);
  insert(FreeKeys.empty() ? ++KeysMade
                          : FreeKeys.extract(FreeKeys.begin()).value(),
         Bytes, HostStart);
}

void Regions::addNamed(std::string_view Name, const Range &Bytes) {
  if (KeyByStart.count(Bytes.Start) != 0)
    return;
  uint64_t Key = digestOf(Name).Low | uint64_t{1} << 63;
  // Static variables of different files can share a name.
  while (ByKey.count(Key) != 0)
    ++Key;
  insert(Key, Bytes, Bytes.Start);
}

Range Regions::remove(uint64_t HostStart) {
  const auto Found = KeyByStart.extract(HostStart);
  if (!Found)
    return {};
  const uint64_t Key = Found.mapped();
  const Range Gone = ByKey.extract(Key).mapped();
  KeyByStart.erase(Gone.Start);
  if (Key <= KeysMade)
    FreeKeys.insert(Key);
  Sum -= digestOfAll(Key, Gone.Start, Gone.Size).Low;
  return Gone;
}

std::vector<Range> Regions::places() const {
  std::vector<Range> All;
  for (const auto &[Start, Key] : KeyByStart)
    if (const auto Found = ByKey.find(Key); Found != ByKey.end())
      All.push_back({Start, Found->second.Size});
  return All;
}

uint64_t Regions::stableValue(uint64_t Address) const {
  const auto *Below = entryAtOrBelow(KeyByStart, Address);
  const auto Found = Below ? ByKey.find(Below->second) : ByKey.end();
  return Found != ByKey.end() && Address - Below->first <= Found->second.Size
             ? digestOfAll(Found->first).Low + (Address - Below->first)
             : 0;
}

void Exclusions::add(const Range &Bytes, Exclusion When) {
  SizeByStart[Bytes.Start] = {Bytes.Size, When};
}

void Exclusions::forget(const Range &Bytes) {
  auto First = SizeByStart.lower_bound(Bytes.Start);
  if (First != SizeByStart.begin())
    if (const auto Before = std::prev(First);
        holds({Before->first, Before->second.first}, Bytes.Start))
      First = Before;
  SizeByStart.erase(First, SizeByStart.lower_bound(Bytes.Start + Bytes.Size));
}

Exclusion Exclusions::of(const Range &Chunk) const {
  const auto *Below = entryAtOrBelow(SizeByStart, Chunk.Start);
  if (!Below)
    return Exclusion::Never;
  const auto [Size, When] = Below->second;
  return Chunk.Start + Chunk.Size <= Below->first + Size ? When
                                                         : Exclusion::Never;
}

} // namespace cuint
