#include "interruptify/Frontend/Database.h"

#include "clang/Tooling/JSONCompilationDatabase.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

using namespace llvm;
namespace fs = llvm::sys::fs;

namespace interruptify {
namespace {

std::string absolutePath(StringRef Directory, StringRef Path) {
  SmallString<128> Result(Path);
  sys::path::make_absolute(Directory, Result);
  sys::path::remove_dots(Result);
  return Result.str().str();
}

} // namespace

Expected<std::vector<DatabaseEntry>> readDatabase(StringRef Path) {
  SmallString<128> File(Path);
  if (fs::is_directory(File))
    sys::path::append(File, "compile_commands.json");
  const auto Fail = [&](const Twine &Reason) {
    return createStringError("cannot read '" + File + "': " + Reason);
  };
  const auto Text = MemoryBuffer::getFile(File);
  if (!Text)
    return Fail(Text.getError().message() +
                "; CMake writes it under -DCMAKE_EXPORT_COMPILE_COMMANDS=ON");
  // Clang's reader would print this kind of error, and carry on.
  if (Error Problem = json::parse((*Text)->getBuffer()).takeError())
    return Fail(toString(std::move(Problem)));
  std::string Problem;
  const auto Database = clang::tooling::JSONCompilationDatabase::loadFromBuffer(
      (*Text)->getBuffer(), Problem,
      clang::tooling::JSONCommandLineSyntax::Gnu);
  if (!Database)
    return Fail(Problem);

  if (const std::error_code Failed = fs::make_absolute(File))
    return Fail(Failed.message());
  std::vector<DatabaseEntry> Entries;
  for (const auto &Each : Database->getAllCompileCommands()) {
    const std::string Directory =
        absolutePath(sys::path::parent_path(File), Each.Directory);
    const auto Nvcc = find_if(Each.CommandLine, namesNvcc);
    if (Nvcc == Each.CommandLine.end())
      continue;
    Strings Command(Nvcc, Each.CommandLine.end());
    if (StringRef(*Nvcc).contains('/'))
      Command.front() = absolutePath(Directory, *Nvcc);
    Entries.push_back(
        {absolutePath(Directory, Each.Filename), Directory, Command});
  }
  return Entries;
}

Expected<NvccCommand> queryNvccForEntry(const DatabaseEntry &Entry) {
  SmallString<128> Before;
  if (const std::error_code Problem = fs::current_path(Before))
    return createFileError(".", Problem);
  if (const std::error_code Problem = fs::set_current_path(Entry.Directory))
    return createFileError(Entry.Directory, Problem);
  Expected<NvccCommand> Result = queryNvcc(Entry.Command);
  if (const std::error_code Problem = fs::set_current_path(Before))
    return joinErrors(Result.takeError(), createFileError(Before, Problem));
  if (!Result)
    return Result;

  Result->Directory = Entry.Directory;
  erase_if(Result->Sources, [&](const CudaSource &Source) {
    return !fs::equivalent(absolutePath(Entry.Directory, Source.Path),
                           Entry.File);
  });
  for (CudaSource &Source : Result->Sources)
    Source.Path = Entry.File;
  return Result;
}

} // namespace interruptify
