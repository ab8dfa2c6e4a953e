#include "process/InputLog.h"

#include "files/Disk.h"
#include "files/Records.h"
#include "host/ObjectFile.h"
#include "host/ProgramLibraries.h"
#include "host/RuntimeCopies.h"
#include "host/Signals.h"
#include "process/Callers.h"
#include "process/EarlyInputs.h"
#include "process/InputCheck.h"
#include "process/InputDigests.h"
#include "process/InputHooks.h"
#include "process/ProcFiles.h"
#include "process/SafePlace.h"
#include "support/Algorithms.h"
#include "support/Clock.h"
#include "support/Log.h"
#include "support/Trace.h"

#include <fcntl.h>
#include <filesystem>
#include <unistd.h>

namespace cuint {
namespace {

/// A save looks at each of these again, so there are not too many.
constexpr size_t MostSought = 4096;
constexpr size_t MostListings = 64;

InputFile inputFileOf(const std::string &Path, const struct stat &Status) {
  return {Path,
          static_cast<uint64_t>(Status.st_size),
          static_cast<uint64_t>(nanosOf(Status.st_mtim)),
          {}};
}

uint64_t inodeOfStandardInput() {
  struct stat Status{};
  fstat(STDIN_FILENO, &Status);
  return Status.st_ino;
}

std::string wholePath(int At, const char *Path) {
  std::error_code Ignored;
  return Path[0] == '/'   ? Path
         : At == AT_FDCWD ? std::filesystem::absolute(Path, Ignored).string()
                          : targetOf(pathOfDescriptor(At)) + "/" + Path;
}

/// These describe the machine, and differ from one to the next. Named
/// semaphores, as MPI makes for each file, are no input either.
bool isOfSystem(const std::string &Path) {
  return startsWithAny(Path, {"/proc/", "/sys/", "/run/", "/dev/shm/sem.",
                              "/usr/lib/locale/", "/usr/share/zoneinfo/"}) ||
         isAmong(Path,
                 std::array{"/etc/hosts", "/etc/hostname", "/etc/resolv.conf",
                            "/etc/nsswitch.conf", "/etc/passwd", "/etc/group",
                            "/etc/mtab", "/etc/machine-id", "/etc/localtime",
                            "/etc/ld.so.cache"});
}

bool isLibrary(const std::string &Path) {
  return (Path + ".").find(".so.", Path.rfind('/')) != std::string::npos;
}

/// It has another time on each machine, so only its digest can match.
bool isDriver(const std::string &Path) {
  return Path.find("/libcuda.so") != std::string::npos;
}

/// A signal's handler may have interrupted malloc. It runs at another moment in
/// each run, so what it finds is no input.
bool mayTakeNotes() { return isInProgram() && !isInSignalHandler(); }

/// Whether the Path, or what may have been a link on its way, is among the
/// Places.
bool passesThrough(std::filesystem::path Path,
                   const std::set<std::string> &Places) {
  std::error_code Ignored;
  for (; Path.has_relative_path(); Path = Path.parent_path())
    if (Places.count(withoutLinks(Path.parent_path()) / Path.filename()) != 0 &&
        !is_directory(symlink_status(Path, Ignored)))
      return true;
  return false;
}

} // namespace

InputLog::InputLog(const std::atomic<bool> &Working, bool HasMarks,
                   bool GuardsOutput)
    : IsWorking(Working), MaySkipPipes(GuardsOutput),
      Given(variablesIn(currentEnvironment())),
      GivenInput(inodeOfStandardInput()) {
  std::error_code Ignored;
  Basics.CommandLine = digestOfArguments();
  Basics.Directory = std::filesystem::current_path(Ignored);
  Basics.Began = systemTime(CLOCK_REALTIME);
  if (HasMarks)
    SetUp = std::make_unique<SetUpLog>(Basics.Directory);
  const EarlyInputs Early = isOwnObject("") ? EarlyInputs() : findEarlyInputs();
  for (const std::string &Name : Early.Variables)
    Asked.try_emplace(Name);
  for (const auto &Paths : {loadedFiles(), Early.Files})
    for (const std::string &Path : Paths)
      if (struct stat Status{}; stat(Path.c_str(), &Status) == 0)
        noteFile(Path, Status);
  hookInputs();
  if (HasMarks)
    hookFileTests();
  Active = this;
}

void InputLog::noteFile(const std::string &Path, const struct stat &Status) {
  if (InputFile &Known = Files[Path];
      Known.Path.empty() || !isAsRead(Known, Status))
    Known = inputFileOf(Path, Status);
}

void InputLog::noteContents(int Number, const std::string &Path,
                            bool IsRelative, int Flags) {
  struct stat Status{};
  if (fstat(Number, &Status) != 0)
    return;
  if ((S_ISFIFO(Status.st_mode) || Path == "/dev/tty") && !isCalledByDriver()) {
    Obstacle = "it has read from " + inQuotes(Path) +
               ", where another run could get other input";
    if (isInSetUp())
      SetUp->pipes().noteOpened(Status.st_ino);
  }
  // Fortran opens its output files for reading too.
  if (!S_ISREG(Status.st_mode) ||
      ((Flags & O_CREAT) != 0 && Status.st_size == 0) ||
      (Files.count(Path) == 0 && isCalledByDriver()))
    return;
  noteFile(Path, Status);
  InputFile &File = Files[Path];
  File.IsRelative |= IsRelative;
  // A log that is opened to be appended to is no input.
  if (isInSetUp() && (Flags & O_APPEND) == 0 && !isLibrary(Path))
    SetUp->noteFile(Number, File);
  if (IsWorking && !OpenedAtWork.insert(Path).second)
    File.IsPolled = true;
  else if (SetUp)
    Targets[Path] = targetOf(pathOfDescriptor(Number));
}

void InputLog::noteOpened(long Number, int At, const char *Path, int Flags) {
  const int Error = errno;
  if ((Number < 0 && Error != ENOENT) || (Flags & O_ACCMODE) == O_WRONLY ||
      (Flags & (O_TRUNC | O_EXCL | O_PATH)) != 0 || !mayTakeNotes())
    return;
  const OutsideProgram Scope;
  if (const std::string Whole = wholePath(At, Path);
      !isOfSystem(Whole) || startsWithAny(Whole, {"/proc/self/fd/"})) {
    const std::lock_guard<std::mutex> Held(Lock);
    if (Number < 0) {
      if (Sought.size() < MostSought && Sought.count(Whole) == 0 &&
          !isCalledByDriver())
        Sought.insert(Whole);
    } else if ((Flags & O_DIRECTORY) == 0) {
      noteContents(static_cast<int>(Number), Whole, Path[0] != '/', Flags);
    } else if (isOwnObject("") && Directories.size() < MostListings &&
               !isCalledByDriver()) {
      // An interpreter would list its script's directory for each import.
      const std::string &Listed =
          *Directories.insert(withoutLinks(Whole)).first;
      if (isInSetUp())
        SetUp->noteListing(Listed);
    }
  }
  errno = Error;
}

void InputLog::noteTested(long Result, int At, const char *Path,
                          const void *Caller) {
  const int Error = errno;
  // fstat() may come here with an empty path.
  if (!isInSetUp() || (Result < 0 && Error != ENOENT) || !Path ||
      Path[0] == '\0' || !mayTakeNotes())
    return;
  const OutsideProgram Scope;
  InputFile File;
  File.Path = wholePath(At, Path);
  File.IsRelative = Path[0] != '/' && At == AT_FDCWD;
  File.WasGone = Result < 0;
  if (!isOfSystem(File.Path)) {
    const uint64_t Tester = callerBeyondLibc(addressOf(Caller));
    const std::lock_guard<std::mutex> Held(Lock);
    if (isInSetUp())
      SetUp->noteTest(File, Tester);
  }
  errno = Error;
}

void InputLog::noteRead(int From, std::string_view Bytes, const void *Caller) {
  if (From == STDIN_FILENO && inodeOfStandardInput() == GivenInput)
    return noteStandardInput(Bytes);
  struct stat Status{};
  if (!isInSetUp() || fstat(From, &Status) != 0 || !S_ISFIFO(Status.st_mode) ||
      !mayTakeNotes())
    return;
  const OutsideProgram Scope;
  const uint64_t Reader = callerBeyondLibc(addressOf(Caller));
  const std::lock_guard<std::mutex> Held(Lock);
  if (isInSetUp())
    SetUp->pipes().noteRead(Status.st_ino, Bytes, Reader);
}

void InputLog::noteStandardInput(std::string_view Bytes) {
  const OutsideProgram Scope;
  const std::lock_guard<std::mutex> Held(Lock);
  Basics.ReadSize += Bytes.size();
  Basics.HasReadToEnd = Bytes.empty();
  absorb(Basics.Read, Undigested += Bytes, false);
  // A jump skips what the loop has read, and so must compare the file.
  if (struct stat Status{}; SetUp && SetUp->hasEnded() &&
                            fstat(STDIN_FILENO, &Status) == 0 &&
                            S_ISREG(Status.st_mode))
    noteFile("/dev/stdin", Status);
}

Digest InputLog::digestOfInput() const {
  Digest All = Basics.Read;
  std::string Rest = Undigested;
  absorb(All, Rest, true);
  return All;
}

void InputLog::noteVariable(const char *Name, uint64_t Caller) {
  const OutsideProgram Scope;
  const std::lock_guard<std::mutex> Held(Lock);
  auto Known = Asked.find(Name);
  if (Known == Asked.end())
    Known = Asked.try_emplace(Name).first;
  if (SetUp)
    Known->second.insert(Caller);
}

ProcessInputs InputLog::describe(const std::set<std::string> &Outputs) {
  const std::lock_guard<std::mutex> Held(Lock);
  if (!Obstacle.empty())
    throw Failure(Obstacle);
  ProcessInputs Inputs = Basics;
  Inputs.Read = digestOfInput();
  for (const auto &[Path, File] : Files) {
    InputFile &Next = Inputs.Files.emplace_back(File);
    if (Outputs.empty() || Outputs.count(withoutLinks(Path)) == 0)
      continue;
    struct stat Status{};
    const bool IsGone = stat(Path.c_str(), &Status) != 0;
    // It may only have been opened for writing.
    if (IsGone || !isAsRead(File, Status)) {
      Next = inputFileOf(Path, Status);
      Next.WasGone = IsGone;
      Next.IsOutput = true;
    }
  }
  Inputs.Absent.assign(Sought.begin(), Sought.end());
  for (const std::string &Path : Directories)
    Inputs.Listings.push_back({Path, 0, 0, digestOfListing(Path, true)});
  for (const auto &[Name, Value] : Given)
    Inputs.Variables.push_back({Name, digestOf(Value), Asked.count(Name) != 0});
  for (const auto &[Name, Callers] : Asked)
    if (Given.count(Name) == 0)
      Inputs.Variables.push_back({Name, {}, true});
  return Inputs;
}

void InputLog::complete(ProcessInputs &Inputs,
                        const std::vector<SavedMapping> &Mapped,
                        bool IsInHaste) {
  const Traced Scope("digest inputs");
  eraseIf(Inputs.Absent, [](const std::string &Path) {
    return access(Path.c_str(), F_OK) == 0;
  });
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
  sortBy(Inputs.Files, [](const InputFile &Each) {
    return isDriver(Each.Path) ? 0 : Each.Size;
  });
  uint64_t Budget = uint64_t{IsInHaste ? 1U : 4U} << 30;
  for (InputFile &Each : Inputs.Files) {
    const auto IsUnchanged = [&] {
      return stat(Each.Path.c_str(), &Status) == 0 && isAsRead(Each, Status);
    };
    if (Each.IsOutput)
      continue;
    Each.WasGone = access(Each.Path.c_str(), F_OK) != 0;
    // A large library keeps its time from machine to machine.
    const bool CanWait = IsInHaste && Each.Size > (16 << 20) &&
                         isLibrary(Each.Path) && !isDriver(Each.Path);
    if (Each.Content != Digest{} || Each.Size > Budget || CanWait ||
        !IsUnchanged())
      continue;
    Budget -= Each.Size;
    const Digest Content = digestOfFile(Each.Path);
    Each.Content = IsUnchanged() ? Content : Digest{};
    const std::lock_guard<std::mutex> Held(Lock);
    if (const auto Known = Files.find(Each.Path);
        Known != Files.end() && isAsRead(Known->second, Status))
      Known->second.Content = Each.Content;
  }
}

void InputLog::endSetUp(const std::string &Own) {
  std::unique_lock<std::mutex> Held(Lock);
  std::vector<uint64_t> Callers;
  if (SetUp)
    Callers = SetUp->callers();
  // A thread that holds the loader's lock may be waiting for this one.
  Held.unlock();
  // The libraries of CUDA and MPI look for much that differs between machines.
  eraseIf(Callers, [](uint64_t Each) {
    return !asksForProgram(Each) && !isInCppLibrary(Each);
  });
  Held.lock();
  SetUpInput = digestOfInput();
  std::set<std::string> Scheduler;
  for (const auto &[Name, Value] : Given)
    if (isOfScheduler(Name))
      Scheduler.insert(Value);
  if (SetUp) {
    SetUp->end(Own, Scheduler, Callers);
    SetUpPipes = SetUp->pipes().describe(Callers);
  }
}

std::vector<std::string> InputLog::pathsOfData() const {
  const std::string Executable = targetOf("/proc/self/exe");
  std::vector<std::string> Paths;
  for (const auto &[Path, File] : Files)
    if (Path != Executable && !isLibrary(Path) && !isOfSystem(Path))
      Paths.push_back(Path);
  return Paths;
}

std::vector<InputFile>
InputLog::dataFiles(const std::set<std::string> &Outputs) const {
  std::vector<InputFile> Data;
  for (const std::string &Path : pathsOfData()) {
    const auto Found = Targets.find(Path);
    const std::string Target =
        Found != Targets.end() ? Found->second : withoutLinks(Path);
    // A link that the loop has changed leads elsewhere before the jump.
    if (Outputs.count(Target) == 0)
      Data.emplace_back(Files.at(Path)).Path =
          Target != Path && passesThrough(Path, Outputs) ? Target : Path;
  }
  return Data;
}

MarkInputs
InputLog::describeMark(const std::optional<std::set<std::string>> &Outputs) {
  MarkInputs Mark;
  ProcessInputs Data;
  std::unique_lock<std::mutex> Held(Lock);
  Mark.SetUpInput = SetUpInput;
  Mark.SetUpPipes = SetUpPipes;
  Mark.Directory = Basics.Directory;
  Mark.KnowsFiles = SetUp && Outputs;
  if (Outputs)
    Data.Files = dataFiles(*Outputs);
  const auto Callers = Asked;
  const auto Values = Given;
  // A thread that holds the loader's lock may be waiting for this one.
  Held.unlock();
  // The libraries of CUDA and MPI ask for much that differs between runs.
  for (const auto &[Name, Places] : Callers)
    if (Places.count(0) != 0 || anyOf(Places, asksForProgram))
      Mark.Variables.push_back({Name, digestOfVariable(Values, Name), true});
  complete(Data, {}, true);
  Mark.Read = std::move(Data.Files);
  Held.lock();
  if (SetUp && Outputs)
    SetUp->describe(pathsOfData(), Mark);
  return Mark;
}

void InputLog::relocate(MarkInputs &Saved) const {
  if (Saved.Directory == Basics.Directory)
    return;
  const auto Moved = [&](const std::string &Path) {
    return absoluteIn(Basics.Directory, relativeTo(Saved.Directory, Path));
  };
  for (InputFile &Each : Saved.SetUpFiles)
    if (Each.IsRelative)
      Each.Path = Moved(Each.Path);
  // An absolute path may have been fixed, or made from the working directory.
  for (std::vector<InputFile> *const List : {&Saved.Read, &Saved.Tested})
    for (const InputFile &Each : std::exchange(*List, {})) {
      List->emplace_back(Each).Path = Moved(Each.Path);
      if (!Each.IsRelative && List->back().Path != Each.Path)
        List->push_back(Each);
    }
}

void InputLog::requireSame(
    const MarkInputs &Saved,
    const std::optional<std::set<std::string>> &RankOutputs) {
  const std::lock_guard<std::mutex> Held(Lock);
  if (SetUp && Saved.KnowsFiles)
    SetUp->requireSame(Saved, RankOutputs.value_or(std::set<std::string>()));
  if (SetUpInput != Saved.SetUpInput)
    throw otherStandardInput();
  if (!haveSameBytes(Saved.SetUpPipes, SetUpPipes, MaySkipPipes))
    throw Refusal{"what the set-up reads from a child process or a pipe has "
                  "changed",
                  true};
  requireSameVariables(Saved.Variables, Given, RankOutputs.has_value());
  requireSameFiles(Saved.Read);
}

void InputLog::inherit(const MarkInputs &Saved) {
  const std::lock_guard<std::mutex> Held(Lock);
  for (const InputFile &Each : Saved.Read)
    if (struct stat Status{}; stat(Each.Path.c_str(), &Status) == 0) {
      noteFile(Each.Path, Status);
      Files[Each.Path].IsPolled |= Each.IsPolled;
      Files[Each.Path].IsRelative |= Each.IsRelative;
      Targets[Each.Path] = withoutLinks(Each.Path);
    }
  for (const InputVariable &Each : Saved.Variables)
    Asked[Each.Name].insert(0);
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
  for (const InputFile &Each : Saved.Files) {
    InputFile &Known = Files[Each.Path] = Each;
    if (struct stat Status{}; !Each.IsOutput &&
                              stat(Each.Path.c_str(), &Status) == 0 &&
                              !isAsRead(Each, Status)) {
      Known = inputFileOf(Each.Path, Status);
      Known.IsPolled = Each.IsPolled;
      Known.IsRelative = Each.IsRelative;
    }
  }
}

} // namespace cuint
