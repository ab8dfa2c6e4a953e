#include "process/MemoryMap.h"

#include "host/MappedFile.h"
#include "process/ProcFiles.h"
#include "support/Algorithms.h"
#include "support/Log.h"

#include <map>
#include <sys/mman.h>
#include <unistd.h>

namespace cuint {
namespace {

bool hasGone(const std::string &Path) {
  return isShownAsRemoved(Path) || access(Path.c_str(), F_OK) != 0;
}

FoundMapping parseMapping(const std::string &Line) {
  FoundMapping Found;
  SavedMapping &Saved = Found.Saved;
  std::istringstream In(Line);
  uint64_t End = 0;
  char Dash = 0;
  std::string Access;
  std::string Device;
  In >> std::hex >> Saved.Start >> Dash >> End >> Access >> Saved.Offset >>
      Device >> std::dec >> Found.Inode >> std::ws;
  std::getline(In, Saved.Path);
  Saved.Size = End - Saved.Start;
  Saved.Access = (Access.at(0) == 'r' ? PROT_READ : 0) |
                 (Access.at(1) == 'w' ? PROT_WRITE : 0) |
                 (Access.at(2) == 'x' ? PROT_EXEC : 0);
  const bool IsShared = Access.at(3) == 's';
  const std::string &Path = Saved.Path;
  if (MappedFile::covers(Saved.Start)) {
    Saved.Path.clear();
    Found.IsScratch = true;
  } else if (startsWithAny(Path, {"[vdso", "[vvar"})) {
    Saved.Kind = Backing::Kernel;
  } else if (startsWithAny(Path,
                           {"anon_inode:", "socket:", "/[aio]", "/dmabuf"}) ||
             (startsWithAny(Path, {"/dev/"}) &&
              !startsWithAny(Path, {"/dev/zero", "/dev/shm/"}))) {
    Found.IsSpecial = true;
  } else if (startsWithAny(Path, {"/"}) && Path != "/dev/zero" &&
             !hasGone(Path)) {
    Saved.Kind = IsShared ? Backing::SharedFile : Backing::PrivateFile;
  } else {
    Saved.Kind = IsShared ? Backing::Shared : Backing::Private;
    Found.IsWhole =
        IsShared || (startsWithAny(Path, {"/"}) && Path != "/dev/zero" &&
                     Saved.Access != PROT_NONE);
  }
  return Found;
}

void readFlags(const std::string &Line, FoundMapping &Found) {
  static constexpr std::array<std::pair<std::string_view, int>, 6> Advice{
      {{"dc", MADV_DONTFORK},
       {"wf", MADV_WIPEONFORK},
       {"dd", MADV_DONTDUMP},
       {"hg", MADV_HUGEPAGE},
       {"nh", MADV_NOHUGEPAGE},
       {"mg", MADV_MERGEABLE}}};
  const std::vector<std::string> Flags = wordsOf(Line);
  for (const auto &[Flag, Value] : Advice)
    if (isAmong(Flag, Flags))
      Found.Saved.Advice.push_back(Value);
  Found.Saved.GrowsDown = isAmong("gd", Flags);
  Found.IsSpecial |=
      Found.Saved.Kind != Backing::Kernel && isAmong("ss", Flags);
}

} // namespace

std::vector<FoundMapping> readMappings(const std::string &Path) {
  std::vector<FoundMapping> All;
  uint64_t OwnPages = 0;
  std::ifstream Lines(Path);
  for (std::string Line; std::getline(Lines, Line);) {
    if (Line.find('-') < Line.find(':')) {
      All.push_back(parseMapping(Line));
      OwnPages = 0;
    } else if (startsWithAny(Line, {"Rss:", "Swap:", "Private_Hugetlb:"})) {
      OwnPages += numberAfter(Line, ":");
    } else if (startsWithAny(Line, {"VmFlags:"})) {
      All.back().IsUntouched = OwnPages == 0;
      readFlags(Line, All.back());
    }
  }
  eraseIf(All, [](const FoundMapping &Each) {
    return startsWithAny(Each.Saved.Path, {"[vsyscall]", "[uprobes]"});
  });
  if (All.empty())
    throw Failure(inQuotes(Path) + " cannot be read");
  return All;
}

void requireCarriable(const std::vector<FoundMapping> &Mappings) {
  // Where each shared mapping ends, by the memory that it shows and its offset
  // there.
  std::map<std::tuple<std::string, uint64_t, uint64_t>, uint64_t> Views;
  for (const auto &Each : Mappings) {
    const SavedMapping &Saved = Each.Saved;
    if (Each.IsSpecial)
      throw Failure("it has " + (Saved.Path.empty()
                                     ? "a shadow stack"
                                     : inQuotes(Saved.Path) + " mapped"));
    if (Saved.Kind != Backing::Shared)
      continue;
    const auto *const Last = entryAtOrBelow(
        Views, {Saved.Path, Each.Inode, Saved.Offset + Saved.Size - 1});
    if (Last && std::get<0>(Last->first) == Saved.Path &&
        std::get<1>(Last->first) == Each.Inode && Last->second > Saved.Offset)
      throw Failure("it has the same memory mapped twice (" +
                    inQuotes(Saved.Path) + ")");
    Views[{Saved.Path, Each.Inode, Saved.Offset}] = Saved.Offset + Saved.Size;
  }
}

} // namespace cuint
