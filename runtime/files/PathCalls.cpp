#include "files/PathCalls.h"

#include "files/Disk.h"

#include <cstdio>
#include <fcntl.h>

namespace cuint {

PathRecord *PathCalls::find(const PathArgument &Path, bool Follows) {
  constexpr int MostLinks = 40;
  std::string Name = Resolver.resolve(Path.At, Path.Name ? Path.Name : "");
  for (int Links = 0; !Name.empty() && Links <= MostLinks; ++Links) {
    PathRecord &Found = Tracker.observe(History.relative(Name));
    if (!Follows || !S_ISLNK(Found.Now.Mode))
      return &Found;
    const std::string &Target = Found.Now.Target;
    Name = Resolver.resolve(
        AT_FDCWD, Target[0] == '/'
                      ? Target
                      : parentOf(History.absolute(Found.Path)) + "/" + Target);
  }
  return nullptr;
}

PathCalls::Result PathCalls::open(PathRecord &Path, int Flags,
                                  const SystemCall &Call, uint64_t &Opened) {
  TrackedFile *File = History.file(Path.Now.File);
  const bool Creates = Path.Now.Mode == 0 && (Flags & O_CREAT) != 0;
  if (!Creates && (!File || (Flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL)))
    return std::nullopt;
  if (File && File->Stamp.Stage == Writing::Open) {
    File->Stamp.Stage = Writing::Recurring;
    History.storeStamp(*File);
  }
  const bool Empties = !Creates && (Flags & O_TRUNC) != 0;
  if (Creates)
    File = &Tracker.expectFile();
  else if (Empties)
    Tracker.beforeResize(*File, 0);
  const long Number =
      Creates ? Tracker.apply({{&Path, entryOfFile(File->Record.Id)}}, Call)
              : Call();
  const int Error = errno;
  if (struct stat Status{};
      Creates && Number >= 0 && fstat(static_cast<int>(Number), &Status) == 0) {
    Tracker.identify(*File, Status, true);
    Tracker.beforeChange(*File, {});
  } else if (Empties) {
    Tracker.restamp(*File);
  }
  Opened = File->Record.Id;
  errno = Error;
  return Number;
}

PathCalls::Result PathCalls::make(const PathArgument &Path, const Entry &Made,
                                  const SystemCall &Call) {
  PathRecord *const Found = find(Path);
  // The program made it before, and must not fail for that.
  if (Found && S_ISDIR(Made.Mode) && S_ISDIR(Found->Now.Mode) &&
      Tracker.Lingering.erase(Found->Path) != 0)
    return 0;
  return Found && Found->Now.Mode == 0
             ? Result(Tracker.apply({{Found, Made}}, Call))
             : std::nullopt;
}

PathCalls::Result PathCalls::remove(const PathArgument &Path,
                                    const SystemCall &Call) {
  PathRecord *const Found = find(Path);
  if (!Found || Found->Now.Mode == 0)
    return std::nullopt;
  if (!S_ISREG(Found->Now.Mode))
    Resolver.forget();
  return Tracker.apply({{Found, {}}}, Call);
}

PathCalls::Result PathCalls::link(const PathArgument &From,
                                  const PathArgument &To, int Flags,
                                  const SystemCall &Call) {
  if (const PathRecord *const Source =
          find(From, (Flags & AT_SYMLINK_FOLLOW) != 0))
    return Source->Now.Mode == 0 ? std::nullopt
                                 : make(To, Entry(Source->Now), Call);
  // A file from O_TMPFILE is named through its descriptor.
  struct stat Status{};
  if (fstatat(From.At, From.Name, &Status, Flags & AT_EMPTY_PATH) != 0 ||
      !S_ISREG(Status.st_mode) || !find(To))
    return std::nullopt;
  return make(To, Tracker.adopt("", Status), Call);
}

// A directory that moves is a move of each path in it. To is null for a place
// that is not rolled back.
void PathCalls::addMoves(PathRecord *From, PathRecord *To,
                         std::map<PathRecord *, Entry> &Next) {
  Next.emplace(From, Entry{});
  if (To)
    Next[To] = From->Now;
  if (!S_ISDIR(From->Now.Mode))
    return;
  for (const std::string &Name :
       visitDirectory(History.absolute(From->Path))->list())
    addMoves(&Tracker.observe(From->Path + "/" + Name),
             To ? &Tracker.observe(To->Path + "/" + Name) : nullptr, Next);
}

PathCalls::Result PathCalls::rename(const PathArgument &From,
                                    const PathArgument &To, unsigned Flags,
                                    const SystemCall &Call) {
  PathRecord *const Source = find(From);
  PathRecord *const Target = find(To);
  std::map<PathRecord *, Entry> Next;
  if (struct stat Status{};
      !Source && Target &&
      fstatat(From.At, From.Name, &Status, AT_SYMLINK_NOFOLLOW) == 0 &&
      S_ISREG(Status.st_mode))
    Next[Target] = Tracker.adopt("", Status);
  // Renaming a file to another of its names does nothing.
  if (Source && Source->Now.Mode != 0 && Source != Target &&
      (!Target || Source->Now.File == 0 ||
       Source->Now.File != Target->Now.File)) {
    addMoves(Source, Target, Next);
    if (Target && (Flags & RENAME_EXCHANGE) != 0)
      addMoves(Target, Source, Next);
    if (!S_ISREG(Source->Now.Mode) || (Target && S_ISLNK(Target->Now.Mode)))
      Resolver.forget();
  }
  return Next.empty() ? std::nullopt
                      : Result(Tracker.apply({Next.begin(), Next.end()}, Call));
}

} // namespace cuint
