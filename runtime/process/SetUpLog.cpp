#include "process/SetUpLog.h"

#include "files/Disk.h"
#include "files/PathResolver.h"
#include "files/Records.h"
#include "process/InputDigests.h"
#include "support/Algorithms.h"
#include "support/Clock.h"
#include "support/Log.h"

#include <filesystem>
#include <poll.h>

namespace cuint {
namespace {

/// The job may read little of a large file. So beyond that many bytes, only
/// small files are digested as they are opened.
constexpr uint64_t MostDigested = 1 << 30;
constexpr uint64_t SmallFile = 1 << 20;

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

bool haveSameStamp(const InputFile &A, const InputFile &B) {
  return A.Size == B.Size && A.Modified == B.Modified;
}

bool haveSameContents(const InputFile &Then, const InputFile &Now) {
  if (Then.Content != Digest{} && Now.Content != Digest{})
    return Then.Content == Now.Content;
  return haveSameStamp(Then, Now) ||
         (Then.Size == Now.Size && Then.Content != Digest{} &&
          Then.Content == digestOfFile(Now.Path));
}

/// Under another name, the same contents may mean something else.
bool isMovedCopy(const InputFile &Then, const InputFile &Now) {
  return aliasOf(Then.Path) == aliasOf(Now.Path) && haveSameContents(Then, Now);
}

/// Returns the inputs among the Files whose paths the Others do not have.
std::vector<InputFile>
unpairedIn(const std::map<std::string, InputFile> &Files,
           const std::map<std::string, InputFile> &Others) {
  std::vector<InputFile> Left;
  for (const auto &[Path, File] : Files)
    if (!File.IsOutput && Others.count(Path) == 0)
      Left.push_back(File);
  sortBy(Left, [](const InputFile &Each) { return aliasOf(Each.Path); });
  return Left;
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

void SetUpLog::noteFile(int Number, InputFile &File) {
  if (Files.count(File.Path) != 0)
    return;
  if (File.Size <= SmallFile || Digested + File.Size <= MostDigested) {
    Digested += File.Size;
    File.Content = digestOfFile(Number);
  }
  (Files[File.Path] = File).IsOutput = File.Modified >= Began;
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

void SetUpLog::noteTest(const InputFile &File, uint64_t Caller) {
  Tests.try_emplace(File.Path, FileTest{File, {}})
      .first->second.Callers.insert(Caller);
}

std::vector<uint64_t> SetUpLog::callers() const {
  std::set<uint64_t> All = Pipes.readers();
  for (const auto &[Path, Test] : Tests)
    All.insert(Test.Callers.begin(), Test.Callers.end());
  return {All.begin(), All.end()};
}

void SetUpLog::end(const std::string &Own,
                   const std::set<std::string> &Scheduler,
                   const std::vector<uint64_t> &OwnCallers) {
  HasEnded = true;
  const PathResolver Paths(Base, Own);
  // A cache is not rolled back, so a rerun finds more in it. Each machine has
  // its own settings.
  const auto IsNoInput = [&](const std::string &Path) {
    return startsWithAny(Path, {"/etc/"}) || Scheduler.count(Path) != 0 ||
           Paths.isLeftOut(withoutLinks(Path));
  };
  const auto IsOwn = [&](uint64_t Each) { return isAmong(Each, OwnCallers); };
  eraseEntriesIf(Tests, [&](const std::string &Path, const FileTest &Test) {
    std::error_code Ignored;
    return Files.count(Path) != 0 || !anyOf(Test.Callers, IsOwn) ||
           IsNoInput(Path) ||
           (Test.File.WasGone && std::filesystem::is_directory(Path, Ignored));
  });
  eraseEntriesIf(Files, [&](const std::string &Path, const InputFile &) {
    return IsNoInput(Path);
  });
}

void SetUpLog::describe(const std::vector<std::string> &Read, MarkInputs &Out) {
  for (const InputFile &Each : Out.Read)
    if (const auto Own = Files.find(Each.Path);
        Own != Files.end() && Own->second.Content == Digest{} &&
        haveSameStamp(Own->second, Each))
      Own->second.Content = Each.Content;
  for (const auto &[Path, File] : Files)
    Out.SetUpFiles.push_back(File);
  for (const auto &[Path, Test] : Tests)
    Out.Tested.push_back(Test.File);
  if (Listings.empty())
    return;
  std::map<std::string, std::set<std::string>> KindsRead;
  for (const std::string &Path : Read)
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
  std::map<std::string, InputFile> Saw;
  for (const InputFile &Then : Saved.SetUpFiles) {
    Saw[Then.Path] = Then;
    const auto Found = Files.find(Then.Path);
    if (Found == Files.end())
      continue;
    const InputFile &Now = Found->second;
    const bool IsOutput = RankOutputs.count(withoutLinks(Now.Path)) != 0
                              ? Then.IsOutput || Now.IsOutput
                              : Then.IsOutput && Now.IsOutput;
    if (!IsOutput && !haveSameContents(Then, Now))
      throw Refusal{inQuotes(Now.Path) + " has changed since the job read it",
                    true};
  }
  const std::vector<InputFile> Old = unpairedIn(Saw, Files);
  const std::vector<InputFile> New = unpairedIn(Files, Saw);
  const auto [Lost, Added] = std::mismatch(Old.begin(), Old.end(), New.begin(),
                                           New.end(), isMovedCopy);
  if (Added != New.end())
    throw Refusal{inQuotes(Added->Path) +
                      " is an input that the job did not have before",
                  true};
  if (Lost != Old.end())
    throw Refusal{"the set-up has not found " + inQuotes(Lost->Path) +
                      ", which the job had read",
                  true};
}

void SetUpLog::requireSameTests(
    const MarkInputs &Saved, const std::set<std::string> &RankOutputs) const {
  for (const InputFile &Then : Saved.Tested) {
    const auto Now = Tests.find(Then.Path);
    if (Now != Tests.end() && Now->second.File.WasGone != Then.WasGone &&
        RankOutputs.count(withoutLinks(Then.Path)) == 0)
      throw Refusal{Then.WasGone
                        ? "the set-up has found " + inQuotes(Then.Path) +
                              ", which it had missed before"
                        : "the set-up has missed " + inQuotes(Then.Path) +
                              ", which it had found before",
                    true};
  }
}

void SetUpLog::requireSame(const MarkInputs &Saved,
                           const std::set<std::string> &RankOutputs) {
  requireSameFiles(Saved, RankOutputs);
  requireSameTests(Saved, RankOutputs);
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
