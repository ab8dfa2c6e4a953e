#include "process/SetUpLog.h"

#include "files/Disk.h"
#include "files/PathResolver.h"
#include "process/InputDigests.h"
#include "support/Algorithms.h"
#include "support/Clock.h"
#include "support/Log.h"

#include <filesystem>
#include <poll.h>
#include <unistd.h>

namespace cuint {
namespace {

/// A larger file is digested by a save, since the job may read little of it.
constexpr uint64_t LargestDigested = 1 << 20;

/// Returns a time that parts the files written before this call from those
/// written after it. Files get their times from a clock that lags by a tick.
uint64_t awaitNewFileTime() {
  constexpr int MostMilliseconds = 20;
  const int64_t Now = systemTime(CLOCK_REALTIME);
  for (int Waited = 0;
       Waited < MostMilliseconds && systemTime(CLOCK_REALTIME_COARSE) < Now;
       ++Waited)
    poll(nullptr, 0, 1);
  return Now;
}

std::string kindOf(const std::string &Name) {
  return Name.back() == '/' ? "/" : std::filesystem::path(Name).extension();
}

using Identity = std::array<uint64_t, 3>;

Identity byContents(uint64_t Size, const Digest &Content) {
  return {Size, Content.Low, Content.High};
}

Identity identityOf(const InputFile &File) {
  return File.Content == Digest{} ? Identity{File.Size, File.Modified, 0}
                                  : byContents(File.Size, File.Content);
}

/// Returns the names of a Listing that are of the Kinds.
template <typename Test>
std::vector<std::string> namesIn(const InputListing &Listing,
                                 const std::vector<std::string> &Kinds,
                                 Test IsLeftOut) {
  std::vector<std::string> Names = Listing.Names;
  eraseIf(Names, [&](const std::string &Name) {
    return !isAmong(kindOf(Name), Kinds) || IsLeftOut(Name);
  });
  return Names;
}

bool haveSameNames(const InputListing &Then, const InputListing &Now,
                   const std::set<std::string> &RankOutputs) {
  const auto IsOutput = [&](const std::string &Name) {
    return isAmong(Name, Then.Streams) || isAmong(Name, Now.Streams) ||
           RankOutputs.count(Now.Path + "/" + Name.substr(0, Name.find('/'))) !=
               0;
  };
  return namesIn(Then, Then.Kinds, IsOutput) ==
         namesIn(Now, Then.Kinds, IsOutput);
}

} // namespace

SetUpLog::SetUpLog(std::string Started)
    : Base(std::move(Started)), Began(awaitNewFileTime()) {}

void SetUpLog::noteFile(int Number, const InputFile &File) {
  const auto [Place, IsNew] = Files.try_emplace(File.Path, File);
  if (!IsNew)
    return;
  Place->second.IsOutput = File.Modified >= Began;
  if (File.Size > LargestDigested)
    return;
  // To open the file again, and close it, would drop the program's locks.
  if (std::string Bytes(File.Size, '\0');
      pread(Number, Bytes.data(), File.Size, 0) ==
      static_cast<ssize_t>(File.Size))
    Place->second.Content = digestOf(Bytes);
}

void SetUpLog::noteListing(const std::string &Path) {
  const auto [Place, IsNew] = Listings.try_emplace(Path);
  if (!IsNew)
    return;
  InputListing &Listing = Place->second;
  Listing.Path = Path;
  forEachListed(
      Path, [&](const std::filesystem::directory_entry &Entry, bool IsStream) {
        std::error_code Ignored;
        (IsStream ? Listing.Streams : Listing.Names)
            .push_back(Entry.path().filename().string() +
                       (Entry.is_directory(Ignored) ? "/" : ""));
      });
  std::sort(Listing.Names.begin(), Listing.Names.end());
}

// A cache is not rolled back, so a rerun finds more in it. Each machine has its
// own settings.
void SetUpLog::end(const std::string &Own) {
  HasEnded = true;
  PathResolver Paths(Base, Own);
  for (auto Each = Files.begin(); Each != Files.end();)
    Each = startsWithAny(Each->first, {"/etc/"}) ||
                   Paths.isLeftOut(withoutLinks(Each->first))
               ? Files.erase(Each)
               : std::next(Each);
}

void SetUpLog::describe(const std::map<std::string, InputFile> &Read,
                        MarkInputs &Out) const {
  for (const auto &[Path, File] : Files)
    Out.SetUpFiles.push_back(File);
  if (Listings.empty())
    return;
  std::map<std::string, std::set<std::string>> KindsRead;
  for (const auto &[Path, File] : Read)
    KindsRead[parentOf(Path)].insert(kindOf(Path));
  std::map<std::string, std::set<std::string>> Kinds;
  for (const auto &[Parent, Found] : KindsRead) {
    std::filesystem::path Place = withoutLinks(Parent);
    Kinds[Place].insert(Found.begin(), Found.end());
    // The working directory gains other directories, such as the checkpoint's.
    while (Place.has_relative_path() && (Place = Place.parent_path()) != Base)
      Kinds[Place].insert("/");
  }
  for (const auto &[Path, Listing] : Listings) {
    std::set<std::string> &Counted = Kinds[Path];
    Counted.insert(Listing.Kinds.begin(), Listing.Kinds.end());
    if (Counted.empty())
      continue;
    const std::vector<std::string> All(Counted.begin(), Counted.end());
    Out.Listings.push_back(
        {Path, All,
         namesIn(Listing, All, [](const std::string &) { return false; }),
         Listing.Streams});
  }
}

void SetUpLog::requireSameFiles(
    const MarkInputs &Saved, const std::set<std::string> &RankOutputs) const {
  std::map<Identity, Digest> DigestsBySave;
  for (const InputFile &Each : Saved.Read)
    DigestsBySave[{Each.Size, Each.Modified, 0}] = Each.Content;
  // A large file that has been copied has another time, and the same digest.
  std::map<Identity, Identity> Known;
  std::map<std::string, InputFile> Then;
  for (const InputFile &Each : Saved.SetUpFiles) {
    const Identity Own = identityOf(Each);
    Known[Own] = Own;
    if (const Digest Content = valueOr(DigestsBySave, Own); Content != Digest{})
      Known[byContents(Each.Size, Content)] = Own;
    Then[Each.Path] = Each;
  }
  const auto IsOutput = [&](const InputFile &File) {
    return File.IsOutput || ((valueOr(Then, File.Path).IsOutput ||
                              valueOr(Files, File.Path).IsOutput) &&
                             RankOutputs.count(withoutLinks(File.Path)) != 0);
  };
  std::set<Identity> Found;
  for (const auto &[Path, File] : Files) {
    auto Match = Known.find(identityOf(File));
    if (Match == Known.end() && File.Content == Digest{})
      Match = Known.find(byContents(File.Size, digestOfFile(Path)));
    if (Match != Known.end())
      Found.insert(Match->second);
    else if (!IsOutput(File))
      throw Refusal{inQuotes(Path) +
                        (Then.count(Path) != 0
                             ? " has changed since the job read it"
                             : " is an input that the job did not have before"),
                    true};
  }
  for (const auto &[Path, File] : Then)
    if (Found.count(identityOf(File)) == 0 && !IsOutput(File))
      throw Refusal{"the set-up has not found " + inQuotes(Path) +
                        " as the job had read it",
                    true};
}

void SetUpLog::requireSame(const MarkInputs &Saved,
                           const std::set<std::string> &RankOutputs) {
  requireSameFiles(Saved, RankOutputs);
  for (const InputListing &Then : Saved.Listings) {
    const auto Now =
        std::find_if(Listings.begin(), Listings.end(), [&](const auto &Each) {
          // A directory that is listed under the same path is the same one.
          return (Each.first == Then.Path || Listings.count(Then.Path) == 0) &&
                 haveSameNames(Then, Each.second, RankOutputs);
        });
    if (Now == Listings.end())
      throw Refusal{inQuotes(Then.Path) +
                        " has other files than the job has listed",
                    true};
    Now->second.Kinds = Then.Kinds;
  }
}

} // namespace cuint
