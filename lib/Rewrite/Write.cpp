#include "interruptify/Rewrite/Rewrite.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;
namespace fs = llvm::sys::fs;

namespace interruptify {
namespace {

Error cannotWrite(StringRef Path, const Twine &Reason) {
  return createStringError("cannot write '" + Path + "': " + Reason);
}

Error writeAll(raw_fd_ostream &Out, StringRef Text, StringRef Path) {
  Out << Text;
  Out.flush();
  const std::error_code Problem = Out.error();
  Out.clear_error();
  return Problem ? cannotWrite(Path, Problem.message()) : Error::success();
}

bool isSource(StringRef Path, ArrayRef<Plan> Units) {
  SmallString<128> Real;
  return !fs::real_path(Path, Real) && any_of(Units, [&](const Plan &Unit) {
    return Unit.Files.count(Real.str().str()) != 0;
  });
}

} // namespace

Error writeFiles(const std::map<std::string, std::string> &TextByPath,
                 StringRef Directory, ArrayRef<Plan> Units) {
  std::vector<std::pair<std::string, fs::TempFile>> Drafts;
  // Children come before their parents.
  std::set<std::string, std::greater<>> NewDirectories;
  const scope_exit Cleanup([&] {
    for (auto &[Path, Draft] : Drafts)
      consumeError(Draft.discard());
    // This fails for those that have got their files.
    for (const std::string &Path : NewDirectories)
      std::ignore = fs::remove(Path);
  });
  for (const auto &[Name, Text] : TextByPath) {
    SmallString<128> Path(Directory);
    sys::path::append(Path, Name);
    if (isSource(Path, Units))
      return cannotWrite(Path, "it is an input, and inputs are never changed");
    std::error_code Problem;
    // Renaming would replace a pipe or a device instead of writing to it.
    if (Path == "-" || (fs::exists(Path) && !fs::is_regular_file(Path))) {
      raw_fd_ostream Out(Path, Problem);
      if (Problem)
        return cannotWrite(Path, Problem.message());
      if (Error Failed = writeAll(Out, Text, Path))
        return Failed;
      continue;
    }
    if (!Directory.empty()) {
      for (StringRef Parent = sys::path::parent_path(Path);
           !Parent.empty() && !fs::exists(Parent) &&
           !fs::is_symlink_file(Parent);
           Parent = sys::path::parent_path(Parent))
        NewDirectories.insert(Parent.str());
      Problem = fs::create_directories(sys::path::parent_path(Path));
    }
    if (Problem)
      return cannotWrite(Path, Problem.message());

    SmallString<128> Model(sys::path::parent_path(Path));
    sys::path::append(Model, ".cuint-%%%%%%%%");
    Expected<fs::TempFile> Draft = fs::TempFile::create(Model);
    if (!Draft)
      return cannotWrite(Path, toString(Draft.takeError()));
    raw_fd_ostream Out(Draft->FD, false);
    Drafts.emplace_back(Path.str(), std::move(*Draft));
    if (Error Failed = writeAll(Out, Text, Path))
      return Failed;
  }
  for (auto &[Path, Draft] : Drafts)
    if (Error Failed = Draft.keep(Path))
      return cannotWrite(Path, toString(std::move(Failed)));
  return Error::success();
}

} // namespace interruptify
