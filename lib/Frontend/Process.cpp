#include "interruptify/Frontend/Process.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/StringSaver.h"

#include <array>

using namespace llvm;

namespace interruptify {

Strings splitWords(StringRef Text) {
  BumpPtrAllocator Memory;
  StringSaver Saver(Memory);
  SmallVector<const char *> Words;
  cl::TokenizeGNUCommandLine(Text, Saver, Words);
  return {Words.begin(), Words.end()};
}

std::string outputOf(ArrayRef<std::string> Command) {
  const ArrayRef<std::string> Rest =
      Command.drop_until([](StringRef Word) { return Word == "-o"; });
  return Rest.size() < 2 ? "" : Rest[1];
}

std::string fullPath(StringRef Path) {
  SmallString<128> Full(Path);
  return sys::fs::make_absolute(Full) ? Path.str() : Full.str().str();
}

Expected<ProcessResult> runProcess(ArrayRef<std::string> Command,
                                   Capture What) {
  const ErrorOr<std::string> Program = sys::findProgramByName(Command.front());
  if (!Program || !sys::fs::can_execute(*Program))
    return createStringError("cannot find the program '" + Command.front() +
                             "'");

  SmallString<128> Log;
  FileRemover Cleanup;
  std::array<std::optional<StringRef>, 3> Redirects;
  if (What != Capture::Nothing) {
    if (const std::error_code Problem =
            sys::fs::createTemporaryFile("cuint", "log", Log))
      return createStringError("cannot create a temporary file: " +
                               Problem.message());
    Cleanup.setFile(Log);
    sys::RemoveFileOnSignal(Log);
    Redirects[2] = Log;
    if (What == Capture::Everything)
      Redirects = {"", Log, Log};
  }

  const std::vector<StringRef> Arguments(Command.begin(), Command.end());
  std::string Problem;
  bool NotStarted = false;
  const int Status =
      sys::ExecuteAndWait(*Program, Arguments, std::nullopt, Redirects, 0, 0,
                          &Problem, &NotStarted);
  if (NotStarted)
    return createStringError("cannot run '" + *Program + "': " + Problem);

  ProcessResult Result{Status < 0 ? 1 : Status, ""};
  if (What != Capture::Nothing) {
    const auto Text = MemoryBuffer::getFile(Log);
    if (!Text)
      return createFileError(Log, Text.getError());
    Result.Output = (*Text)->getBuffer();
  }
  return Result;
}

Expected<int> runForStatus(ArrayRef<std::string> Command) {
  Expected<ProcessResult> Run = runProcess(Command, Capture::Nothing);
  if (!Run)
    return Run.takeError();
  return Run->Status;
}

} // namespace interruptify
