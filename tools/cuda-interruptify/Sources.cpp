#include "Sources.h"

#include "Locate.h"
#include "Report.h"

#include "interruptify/Driver/Occupancy.h"
#include "interruptify/Frontend/Database.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/ThreadPool.h"

using namespace llvm;
namespace fs = llvm::sys::fs;

namespace interruptify {
namespace {

/// Clang addresses all of a translation unit's text in 31 bits.
constexpr uint64_t MaxSourceSize = uint64_t{1} << 30;

Error checkReadable(const std::string &File) {
  const auto Fail = [&](const Twine &Reason) {
    return failure(Notice::BadInput, "cannot read '" + File + "': " + Reason);
  };
  fs::file_status Status;
  if (const std::error_code Problem = fs::status(File, Status))
    return Fail(Problem.message());
  if (fs::is_directory(Status))
    return Fail("Is a directory");
  if (!fs::is_regular_file(Status))
    return Fail("it is not a regular file");
  if (Status.getSize() > MaxSourceSize)
    return Fail("it is larger than 1 GiB");
  const auto Start = MemoryBuffer::getFileSlice(
      File, std::min<uint64_t>(Status.getSize(), 256), 0);
  if (!Start)
    return Fail(Start.getError().message());
  if ((*Start)->getBuffer().count('\0') > 1)
    return failure(Notice::NotCuda,
                   "'" + File +
                       "' is not CUDA source: it is binary, or UTF-16 "
                       "text, which must be saved as UTF-8");
  return Error::success();
}

/// Clang's errors alone do not show that, since it differs from nvcc.
Error checkIsCuda(const Plan &Unit, const std::string &File,
                  const Request &Asked) {
  if (!Unit.FirstError || !Unit.Kernels.empty() || !Unit.Launches.empty() ||
      !Asked.Database.empty())
    return Error::success();
  Expected<std::string> Nvcc = findNvcc();
  if (!Nvcc)
    return failure(Notice::CompilerFailed, Nvcc.takeError());
  if (nvccAccepts(*Nvcc, File, Asked.Compiler))
    return Error::success();
  const Finding &First = *Unit.FirstError;
  return failure(Notice::NotCuda,
                 "'" + File +
                     "' has no kernels, and is not CUDA source that "
                     "nvcc accepts with these flags: " +
                     First.Where.File + ":" + Twine(First.Where.Line) + ": " +
                     First.Detail);
}

Error cannotAnalyse(StringRef Reason) {
  return failure(Notice::CannotAnalyse,
                 Reason + (Reason.contains(" nest")
                               ? "; split the expression, or build this file "
                                 "with plain nvcc"
                               : "; check the flags, such as -I, that it is "
                                 "given"));
}

Expected<std::vector<NvccCommand>> commandsForFiles(const Request &Asked) {
  Expected<std::string> Nvcc = findNvcc();
  if (!Nvcc)
    return failure(Notice::CompilerFailed, Nvcc.takeError());
  Expected<NvccCommand> Command = queryNvccForFlags(*Nvcc, Asked.Compiler);
  if (!Command)
    return failure(Notice::CompilerFailed, Command.takeError());
  std::vector<NvccCommand> Commands;
  for (const std::string &File : Asked.Files)
    Commands.emplace_back(*Command).Sources.front().Path = File;
  return Commands;
}

Expected<NvccCommand> commandForEntry(DatabaseEntry Entry,
                                      const Request &Asked) {
  if (Error Problem = checkReadable(Entry.File))
    return Problem;
  Expected<std::string> Nvcc = findNvcc(Entry.Command.front());
  if (!Nvcc)
    return failure(Notice::CompilerFailed, Nvcc.takeError());
  Entry.Command.front() = *Nvcc;
  append_range(Entry.Command, Asked.Compiler);
  Expected<NvccCommand> Command = queryNvccForEntry(Entry);
  if (!Command)
    return failure(Notice::CompilerFailed,
                   "the command for '" + Entry.File +
                       "' fails: " + toString(Command.takeError()));
  return Command;
}

Expected<std::vector<NvccCommand>> commandsInDatabase(const Request &Asked) {
  Expected<std::vector<DatabaseEntry>> Entries = readDatabase(Asked.Database);
  if (!Entries)
    return failure(Notice::BadDatabase, Entries.takeError());
  std::vector<NvccCommand> Commands;
  for (const DatabaseEntry &Entry : *Entries) {
    if (!Asked.Files.empty() && none_of(Asked.Files, [&](StringRef File) {
          return fs::equivalent(File, Entry.File);
        }))
      continue;
    Expected<NvccCommand> Command = commandForEntry(Entry, Asked);
    if (!Command)
      return Command.takeError();
    if (!Command->Sources.empty())
      Commands.push_back(std::move(*Command));
    else if (StringRef(Entry.File).ends_with(".cu"))
      warn(Notice::UnprotectedFile,
           "the kernels of '" + Entry.File +
               "' are unprotected: it is compiled "
               "for the driver API, and not to a host object");
  }

  for (const std::string &File : Asked.Files)
    if (none_of(Commands, [&](const NvccCommand &Command) {
          return fs::equivalent(File, Command.Sources.front().Path);
        }))
      return failure(
          Notice::BadDatabase,
          "no nvcc command in '" + Asked.Database + "' compiles '" + File +
              "' as CUDA; leave out -p, and give its flags after --");
  if (Commands.empty())
    return failure(Notice::BadDatabase,
                   "no nvcc command in '" + Asked.Database +
                       "' compiles CUDA; "
                       "name the files, and give their flags after --");
  return Commands;
}

void fitAll(const Installation &Home, ArrayRef<const NvccCommand *> Commands,
            const Choices &Chosen, StringRef Scratch,
            MutableArrayRef<Plan> Units) {
  DefaultThreadPool Threads;
  for (size_t Index = 0; Index < Units.size(); ++Index)
    Threads.async([&, Index] {
      fitSafepoints(Home, *Commands[Index], Commands[Index]->Sources.front(),
                    Chosen, (Scratch + "/" + Twine(Index)).str(), Units[Index]);
    });
  Threads.wait();
  shareSafepoints(Units);
}

} // namespace

Expected<std::vector<Plan>> analyseSources(const Installation &Home,
                                           const Request &Asked) {
  for (const std::string &File : Asked.Files)
    if (Error Problem = checkReadable(File))
      return Problem;
  Expected<std::vector<NvccCommand>> Commands = Asked.Database.empty()
                                                    ? commandsForFiles(Asked)
                                                    : commandsInDatabase(Asked);
  if (!Commands)
    return Commands.takeError();

  SmallString<128> Scratch;
  if (const std::error_code Problem =
          fs::createUniqueDirectory("cuda-interruptify", Scratch))
    return failure(Notice::CannotWrite,
                   "cannot create a temporary directory: " + Problem.message());
  const scope_exit Cleanup(
      [&] { std::ignore = fs::remove_directories(Scratch); });

  std::vector<std::optional<Expected<Plan>>> Results(Commands->size());
  DefaultThreadPool Threads;
  for (size_t Index = 0; Index < Results.size(); ++Index)
    Threads.async([&, Index] {
      const NvccCommand &Command = (*Commands)[Index];
      Results[Index].emplace(analyse(Home, Command, Command.Sources.front(),
                                     Asked.Range,
                                     (Scratch + "/read" + Twine(Index)).str()));
    });
  Threads.wait();

  std::vector<Plan> Units;
  std::vector<const NvccCommand *> FirstCommands;
  Error Problems = Error::success();
  for (auto [Command, Result] : zip(*Commands, Results)) {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): all have been set
    Expected<Plan> &Unit = *Result;
    if (Error Problem =
            Unit ? checkIsCuda(*Unit, Command.Sources.front().Path, Asked)
                 : cannotAnalyse(toString(Unit.takeError()))) {
      Problems = joinErrors(std::move(Problems), std::move(Problem));
      continue;
    }
    // One output has to serve all the commands that compile a file.
    const auto Earlier = find_if(Units, [&](const Plan &Each) {
      return Each.MainFile == Unit->MainFile;
    });
    if (Earlier == Units.end()) {
      Units.push_back(std::move(*Unit));
      FirstCommands.push_back(&Command);
    } else {
      merge(*Unit, *Earlier);
    }
  }
  if (Problems)
    return Problems;
  settle(Units, Asked.Chosen);
  fitAll(Home, FirstCommands, Asked.Chosen, Scratch, Units);
  return Units;
}

} // namespace interruptify
