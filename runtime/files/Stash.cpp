#include "files/Stash.h"

#include "files/Disk.h"

#include <cctype>
#include <fcntl.h>
#include <unistd.h>

namespace cuint {

Stash::Stash(std::string Where, uint64_t Limit)
    : Directory(std::move(Where)), MostBytes(Limit),
      NextNumber(randomNumber()) {}

void Stash::create() {
  if (access(Directory.c_str(), F_OK) != 0)
    openDirectory(Directory);
}

// A user who looks for a file should know it by its name.
KeptFile Stash::nameFor(const std::string &Path, uint64_t Charge) {
  return {std::to_string(NextNumber++) + "-" +
              Path.substr(Path.rfind('/') + 1, 200),
          Charge};
}

void Stash::noteKept(const KeptFile &Kept) {
  adopt(Kept);
  Unsynced.insert({Directory, pathOf(Kept)});
}

KeptFile Stash::copy(int From, const Range &Bytes, const std::string &Path,
                     uint64_t Charge) {
  create();
  KeptFile Kept = nameFor(Path, Charge);
  const Descriptor Copy(pathOf(Kept), O_WRONLY | O_CREAT | O_EXCL);
  try {
    copyBytes(From, Bytes, Copy, 0);
  } catch (const Failure &) {
    unlink(Copy.path().c_str());
    throw;
  }
  noteKept(Kept);
  return Kept;
}

KeptFile Stash::link(const std::string &Path, uint64_t Charge) {
  KeptFile Kept = nameFor(Path, Charge);
  if (!bestEffort([&] { create(); }) ||
      ::link(Path.c_str(), pathOf(Kept).c_str()) != 0)
    return {};
  noteKept(Kept);
  return Kept;
}

void Stash::drop(const KeptFile &Kept) {
  if (Kept.Name.empty())
    return;
  Charged -= Kept.Charge;
  Unsynced.erase(pathOf(Kept));
  if (!OnlyForgets)
    unlink(pathOf(Kept).c_str());
}

void Stash::trim(const std::set<std::string> &Needed) const {
  std::vector<std::string> Others;
  uint64_t Bytes = 0;
  for (const std::string &Name : visitDirectory(Directory)->list())
    if (std::isdigit(static_cast<unsigned char>(Name[0])) != 0 &&
        Needed.count(Name) == 0)
      if (const auto Status =
              statusOf(Others.emplace_back(Directory + "/" + Name)))
        Bytes += Status->st_size;
  if (Bytes > MostBytes)
    for (const std::string &Path : Others)
      unlink(Path.c_str());
}

} // namespace cuint
