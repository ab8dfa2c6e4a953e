#include "Stored.h"

#include "Text.h"
#include "store/RankStores.h"

#include <algorithm>
#include <sys/stat.h>

namespace cuint::tool {
namespace {

std::optional<double> ageOf(const std::string &Directory, uint64_t Number) {
  struct stat Status{};
  timespec Now{};
  if (stat((Directory + "/" + manifestName(Number)).c_str(), &Status) != 0 ||
      readSystemClock(CLOCK_REALTIME, &Now) != 0)
    return std::nullopt;
  return std::max(0.0,
                  static_cast<double>(nanosOf(Now) - nanosOf(Status.st_mtim)) /
                      NanosPerSecond);
}

uint64_t bytesOf(const Generation &Loaded) {
  std::set<std::pair<uint64_t, uint64_t>> Seen;
  uint64_t Bytes = Loaded.Description.size();
  for (const Blob &Part : Loaded.Blobs)
    Bytes += Seen.emplace(Part.Writer, Part.Offset).second ? Part.Size : 0;
  for (const std::vector<Blob> &Parts : Loaded.Index.Tapes)
    for (const Blob &Part : Parts)
      Bytes += Part.Size;
  return Bytes;
}

/// Reads a generation. For a rank's, Listed is what the job's list says of it.
StoredGeneration readOne(const std::string &Directory, uint64_t Number,
                         bool Verify, const RankPart *Listed) {
  StoredGeneration Found;
  Found.Number = Number;
  Found.Age = ageOf(Directory, Number).value_or(0);
  try {
    Store Files(visitDirectory(Directory));
    const Generation Loaded =
        Verify ? Files.loadWhole(Number) : Files.load(Number);
    if (Listed)
      requirePart(Loaded, *Listed);
    Found.Format = Loaded.Version;
    Found.Bytes = bytesOf(Loaded);
    Found.Saved = decodeCheckpoint(Loaded);
  } catch (const UnknownFormat &Error) {
    throw Problem("cannot read the checkpoint in " + inQuotes(Directory) +
                  ": " + Error.what());
  } catch (const Failure &Error) {
    Found.Damage = Error.what();
  }
  return Found;
}

void readRanks(const std::string &Directory, bool Verify,
               StoredGeneration &List) {
  const auto *const Listed = wayOf<RankList>(List.Saved);
  if (!Listed)
    return;
  for (const RankPart &Part : Listed->Parts) {
    const size_t Rank = List.Ranks.size();
    StoredGeneration &Own = List.Ranks.emplace_back();
    if (Part.Number != 0)
      Own = readOne(rankDirectory(Directory, Rank), Part.Number, Verify, &Part);
    List.Bytes += Own.Bytes;
    if (List.Damage.empty() && !Own.Damage.empty())
      List.Damage = "on rank " + std::to_string(Rank) + ", " + Own.Damage;
  }
}

} // namespace

std::vector<StoredGeneration> readStored(const std::string &Directory,
                                         bool Verify) {
  const Store Files(visitDirectory(Directory));
  for (;;) {
    std::vector<StoredGeneration> All;
    const std::vector<uint64_t> Numbers = Files.numbers();
    for (const uint64_t Number : Numbers) {
      StoredGeneration Found = readOne(Directory, Number, Verify, nullptr);
      readRanks(Directory, Verify, Found);
      // One that the job has just replaced is not damaged.
      if (Found.Damage.empty() || ageOf(Directory, Number))
        All.push_back(std::move(Found));
      if (!Verify && !All.empty() && All.back().Damage.empty())
        break;
    }
    if (!All.empty() || Files.numbers() == Numbers)
      return All;
  }
}

std::optional<double> ageOfNewest(const std::string &Directory) {
  const std::vector<uint64_t> Numbers =
      Store(visitDirectory(Directory)).numbers();
  return Numbers.empty() ? std::nullopt : ageOf(Directory, Numbers.front());
}

} // namespace cuint::tool
