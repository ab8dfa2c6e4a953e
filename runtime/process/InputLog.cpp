#include "process/InputLog.h"

#include "files/Disk.h"
#include "host/LibcHooks.h"
#include "host/ObjectFile.h"
#include "host/OwnImports.h"
#include "host/RuntimeCopies.h"
#include "host/Signals.h"
#include "process/EarlyInputs.h"
#include "process/ProcFiles.h"
#include "process/SafePlace.h"
#include "support/Algorithms.h"
#include "support/Log.h"

#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <unistd.h>

namespace cuint {
namespace {

constexpr size_t DigestBlock = 64 << 10;

char *onGetenv(const char *Name) {
  if (InputLog *const Log = InputLog::active(); Log && isInProgram())
    Log->noteVariable(Name);
  // A program with privileges has no InputLog.
  return secure_getenv(Name);
}

long onRead(int From, char *Data, size_t Size) {
  const long Count = SystemCall(SYS_read, From, Data, Size).cancellably();
  if (InputLog *const Log = From == STDIN_FILENO && Count >= 0 && Size != 0
                                ? InputLog::active()
                                : nullptr)
    Log->noteRead({Data, static_cast<size_t>(Count)});
  return Count;
}

bool isAsRead(const InputFile &File, const struct stat &Status) {
  return File.Size == static_cast<uint64_t>(Status.st_size) &&
         File.Modified == static_cast<uint64_t>(nanosOf(Status.st_mtim));
}

uint64_t inodeOfStandardInput() {
  struct stat Status{};
  fstat(STDIN_FILENO, &Status);
  return Status.st_ino;
}

std::string withoutLinks(const std::string &Path) {
  std::error_code Ignored;
  return std::filesystem::weakly_canonical(Path, Ignored);
}

} // namespace

Digest digestOfArguments() {
  const std::string Words = contentsOfFile("/proc/self/cmdline");
  return digestOf(Words.substr(std::min(Words.find('\0'), Words.size())));
}

std::vector<std::string> currentEnvironment() {
  std::vector<std::string> All;
  for (char **Each = environ; Each && *Each; ++Each)
    All.emplace_back(*Each);
  return All;
}

std::map<std::string, std::string>
variablesIn(const std::vector<std::string> &Environment) {
  std::map<std::string, std::string> Values;
  for (const std::string &Each : Environment)
    if (const size_t Sign = Each.find('='); Sign != std::string::npos)
      Values.emplace(Each.substr(0, Sign), Each.substr(Sign + 1));
  return Values;
}

std::vector<std::string> loadedFiles() {
  std::vector<std::string> Paths{targetOf("/proc/self/exe")};
  anyLoadedObject([&](const dl_phdr_info &Object) {
    if (std::strchr(Object.dlpi_name, '/'))
      Paths.push_back(withoutLinks(Object.dlpi_name));
    return false;
  });
  return Paths;
}

void absorb(Digest &SoFar, std::string &Bytes, bool IsEnd) {
  size_t Done = 0;
  for (; Bytes.size() - Done >= (IsEnd ? 1 : DigestBlock);
       Done += std::min(DigestBlock, Bytes.size() - Done))
    SoFar = chain(SoFar,
                  digestOf(std::string_view(Bytes).substr(Done, DigestBlock)));
  Bytes.erase(0, Done);
}

Digest digestOfFile(const std::string &Path) {
  Digest Content{1, 1};
  std::ifstream File(Path, std::ios::binary);
  for (std::string Bytes; File; absorb(Content, Bytes, true)) {
    Bytes.resize(16 * DigestBlock);
    Bytes.resize(
        File.read(Bytes.data(), static_cast<std::streamsize>(Bytes.size()))
            .gcount());
  }
  return File.eof() && !File.bad() ? Content : Digest{};
}

InputLog::InputLog()
    : Given(variablesIn(currentEnvironment())),
      GivenInput(inodeOfStandardInput()) {
  std::error_code Ignored;
  Basics.CommandLine = digestOfArguments();
  Basics.Directory = std::filesystem::current_path(Ignored);
  struct stat Status{};

  for (const auto &Paths :
       {loadedFiles(),
        isOwnObject("") ? std::vector<std::string>() : filesNamedByCommand()})
    for (const std::string &Path : Paths)
      if (stat(Path.c_str(), &Status) == 0)
        noteFile(Path, Status);
  hookLibc({{"read", onRead}});
  redirectAllImports([](const char *Name) {
    return std::strcmp(Name, "getenv") == 0 ? reinterpret_cast<void *>(onGetenv)
                                            : nullptr;
  });
  Active = this;
}

void InputLog::noteFile(const std::string &Path, const struct stat &Status) {
  if (InputFile &Known = Files[Path];
      Known.Path.empty() || !isAsRead(Known, Status))
    Known = {Path,
             static_cast<uint64_t>(Status.st_size),
             static_cast<uint64_t>(nanosOf(Status.st_mtim)),
             {}};
}

void InputLog::noteOpened(int Number, int At, const char *Path) {
  const int SavedErrno = errno;
  const OutsideProgram Scope;
  std::error_code Ignored;
  const std::string Whole =
      Path[0] == '/'   ? Path
      : At == AT_FDCWD ? std::filesystem::absolute(Path, Ignored).string()
                       : targetOf(pathOfDescriptor(At)) + "/" + Path;
  struct stat Status{};
  const bool IsGiven =
      startsWithAny(Whole, {"/dev/stdin", "/dev/fd/", "/proc/self/fd/"});
  if (fstat(Number, &Status) == 0 &&
      (IsGiven || !startsWithAny(Whole, {"/proc/", "/sys/", "/run/"}))) {
    const std::lock_guard<std::mutex> Held(Lock);
    if ((S_ISFIFO(Status.st_mode) || Whole == "/dev/tty") &&
        !isCalledByDriver())
      Obstacle = "it has read from " + inQuotes(Whole) +
                 ", where another run could get other input";
    else if (S_ISREG(Status.st_mode) &&
             (Files.count(Whole) != 0 || !isCalledByDriver()))
      noteFile(Whole, Status);
  }
  errno = SavedErrno;
}

void InputLog::noteRead(std::string_view Bytes) {
  const OutsideProgram Scope;
  const std::lock_guard<std::mutex> Held(Lock);
  if (inodeOfStandardInput() != GivenInput)
    return;
  Basics.ReadSize += Bytes.size();
  Basics.HasReadToEnd = Bytes.empty();
  absorb(Basics.Read, Undigested += Bytes, false);
}

void InputLog::noteVariable(const char *Name) {
  const OutsideProgram Scope;
  const std::lock_guard<std::mutex> Held(Lock);
  if (Asked.count(Name) == 0)
    Asked.insert(Name);
}

ProcessInputs InputLog::describe(const std::set<std::string> &Outputs) {
  const std::lock_guard<std::mutex> Held(Lock);
  if (!Obstacle.empty())
    throw Failure(Obstacle);
  ProcessInputs Inputs = Basics;
  std::string Rest = Undigested;
  absorb(Inputs.Read, Rest, true);
  for (const auto &[Path, File] : Files) {
    InputFile &Next = Inputs.Files.emplace_back(File);
    if (struct stat Status{};
        !Outputs.empty() && Outputs.count(withoutLinks(Path)) != 0) {
      Next.WasGone = stat(Path.c_str(), &Status) != 0;
      Next = {Path,
              static_cast<uint64_t>(Status.st_size),
              static_cast<uint64_t>(nanosOf(Status.st_mtim)),
              {},
              Next.WasGone,
              true};
    }
  }
  for (const auto &[Name, Value] : Given)
    Inputs.Variables.push_back({Name, digestOf(Value), Asked.count(Name) != 0});
  for (const std::string &Name : Asked)
    if (Given.count(Name) == 0)
      Inputs.Variables.push_back({Name, {}, true});
  return Inputs;
}

void InputLog::complete(ProcessInputs &Inputs,
                        const std::vector<SavedMapping> &Mapped,
                        uint64_t Budget) {
  std::set<std::string> Listed;
  for (const InputFile &Each : Inputs.Files)
    Listed.insert(Each.Path);
  struct stat Status{};
  // The loader opens libraries unseen. From now on they are known as they are.
  for (const SavedMapping &Each : Mapped)
    if (Each.Kind == Backing::PrivateFile && Listed.insert(Each.Path).second &&
        stat(Each.Path.c_str(), &Status) == 0) {
      const std::lock_guard<std::mutex> Held(Lock);
      noteFile(Each.Path, Status);
      Inputs.Files.push_back(Files[Each.Path]);
    }
  // The driver has another time on each machine, so only its digest can match.
  sortBy(Inputs.Files, [](const InputFile &Each) {
    return Each.Path.find("/libcuda.so") != std::string::npos ? 0 : Each.Size;
  });
  for (InputFile &Each : Inputs.Files) {
    const auto IsUnchanged = [&] {
      return stat(Each.Path.c_str(), &Status) == 0 && isAsRead(Each, Status);
    };
    if (Each.IsOutput)
      continue;
    Each.WasGone = access(Each.Path.c_str(), F_OK) != 0;
    if (Each.Content != Digest{} || Each.Size > Budget || !IsUnchanged())
      continue;
    Budget -= Each.Size;
    const Digest Content = digestOfFile(Each.Path);
    Each.Content = IsUnchanged() ? Content : Digest{};
    const std::lock_guard<std::mutex> Held(Lock);
    if (InputFile &Known = Files[Each.Path]; isAsRead(Known, Status))
      Known.Content = Each.Content;
  }
}

void InputLog::resume(const std::vector<std::string> &Environment,
                      uint64_t InputInode, const ProcessInputs &Saved) {
  const std::lock_guard<std::mutex> Held(Lock);
  GivenInput = InputInode;
  const std::map<std::string, std::string> Before =
      std::exchange(Given, variablesIn(Environment));
  for (const auto &[Name, Value] : Before)
    if (Given.count(Name) == 0)
      unsetenv(Name.c_str());
  for (const auto &[Name, Value] : Given)
    if (const auto Old = Before.find(Name);
        Old == Before.end() || Old->second != Value)
      setenv(Name.c_str(), Value.c_str(), 1);
  // The files have been found to be the same, or the user has said so.
  for (InputFile Each : Saved.Files) {
    if (struct stat Status{}; !Each.IsOutput &&
                              stat(Each.Path.c_str(), &Status) == 0 &&
                              !isAsRead(Each, Status))
      Each = {Each.Path,
              static_cast<uint64_t>(Status.st_size),
              static_cast<uint64_t>(nanosOf(Status.st_mtim)),
              {}};
    Files[Each.Path] = Each;
  }
}

} // namespace cuint
