// What an image says about the process beside its pages: plain data.
#ifndef CUINT_STORE_PROCESSSTATE_H
#define CUINT_STORE_PROCESSSTATE_H

#include "store/Generation.h"
#include "store/Tagged.h"
#include "support/Range.h"

#include <string>
#include <vector>

namespace cuint {

constexpr uint64_t HostPageSize = 4096;
constexpr uint64_t PagesPerWindow = MaxBlobSize / HostPageSize;

/// The stored pages within one aligned MiB of a mapping. They are one blob.
struct PageWindow {
  uint64_t Start = 0;
  /// A bit for each page, from the lowest bit of the first number on.
  std::vector<uint64_t> Mask;
  CUINT_STORED(Start, Mask)
};

enum class Backing : uint8_t {
  Private = 0,
  Shared = 1,
  PrivateFile = 2,
  SharedFile = 3,
  /// The vDSO or its data, which the resuming process brings.
  Kernel = 4,
};

struct SavedMapping {
  uint64_t Start = 0;
  uint64_t Size = 0;
  /// PROT_ bits.
  uint64_t Access = 0;
  Backing Kind = Backing::Private;
  std::string Path;
  uint64_t Offset = 0;
  bool GrowsDown = false;
  /// What madvise() has been told of it.
  std::vector<uint64_t> Advice;
  /// Other pages are zeros, or what the file holds.
  std::vector<PageWindow> Windows;
  CUINT_STORED(Start, Size, Access, Kind, Path, Offset, GrowsDown, Advice,
               Windows)
};

/// Each kind says what a SavedDescriptor's Text and Values hold.
enum class DescriptorKind : uint8_t {
  /// It is the runtime's own, and comes back as /dev/null.
  Placeholder = 0,
  /// Values: the number under which the process was given it.
  Inherited = 1,
  /// Values: the lower number that it is a duplicate of.
  Duplicate = 2,
  /// Text: the path. Values: the size, if it is a regular file.
  Named = 3,
  /// Text: the contents of a file that has been removed.
  Unnamed = 4,
  /// Text: the bytes in the pipe. Values: its inode and its capacity.
  Pipe = 5,
  /// Values: the count of an eventfd, and whether it is a semaphore.
  Event = 6,
  /// Text: the abstract name of a Unix socket without a peer. Values: its type,
  /// and whether it listens.
  Socket = 7,
  /// Values: the descriptor, events and data of each interest of an epoll.
  Poll = 8,
  /// Values: the mask of a signalfd.
  Signals = 9,
  /// Values: the clock of a timerfd, its interval, and the time left.
  Timer = 10,
};

struct SavedLock {
  /// F_SETLK, F_OFD_SETLK, or 0 for flock().
  uint64_t Command = 0;
  bool IsExclusive = false;
  uint64_t Start = 0;
  uint64_t Size = 0;
  CUINT_STORED(Command, IsExclusive, Start, Size)
};

struct SavedDescriptor {
  uint64_t Number = 0;
  DescriptorKind Kind = DescriptorKind::Placeholder;
  uint64_t Flags = 0;
  bool ClosesOnExec = false;
  uint64_t Offset = 0;
  std::string Text;
  std::vector<uint64_t> Values;
  std::vector<SavedLock> Locks;
  CUINT_STORED(Number, Kind, Flags, ClosesOnExec, Offset, Text, Values, Locks)
};

/// What the process's code has learned of the machine, and relies on.
struct MachineTraits {
  std::string Kernel;
  std::string Processor;
  /// Bits of CPUID, all of which must be set again.
  std::vector<uint64_t> Features;
  /// The kinds of register that the kernel saves, as in XCR0.
  uint64_t Registers = 0;
  /// Covers the places of the vDSO's functions and data.
  Digest Vdso;
  CUINT_STORED(Kernel, Processor, Features, Registers, Vdso)
};

struct ProcessState {
  std::vector<SavedMapping> Mappings;
  std::vector<SavedDescriptor> Descriptors;
  /// The addresses at the start of a prctl_mm_map.
  std::vector<uint64_t> Layout;
  /// The function that the main thread enters, with its stack and its FS.
  uint64_t Entry = 0;
  uint64_t Stack = 0;
  uint64_t ThreadPointer = 0;
  std::string WorkingDirectory;
  MachineTraits Machine;
  CUINT_STORED(Mappings, Descriptors, Layout, Entry, Stack, ThreadPointer,
               WorkingDirectory, Machine)
};

/// A file that the job has read, as it was then.
struct InputFile {
  std::string Path;
  uint64_t Size = 0;
  uint64_t Modified = 0;
  /// Zero if there has been no time to digest it.
  Digest Content;
  /// It was gone at the save, so it need not be there at a resume.
  bool WasGone = false;
  /// The job has also changed it. It is described as at the save.
  bool IsOutput = false;
  /// The job opens it again and again as it works, and so expects changes.
  bool IsPolled = false;
  /// The job has named it by a relative path, so it moves with the job.
  bool IsRelative = false;
  CUINT_STORED(Path, Size, Modified, Content, WasGone, IsOutput, IsPolled,
               IsRelative)
};

struct InputVariable {
  std::string Name;
  /// Zero if it was not set.
  Digest Value;
  bool WasRead = false;
  CUINT_STORED(Name, Value, WasRead)
};

/// All that a run must have in common with the saved one to take its image.
struct ProcessInputs {
  Digest CommandLine;
  /// The directory in which the job started.
  std::string Directory;
  std::vector<InputFile> Files;
  std::vector<InputVariable> Variables;
  /// The digest and size of what the job has taken from standard input.
  Digest Read;
  uint64_t ReadSize = 0;
  bool HasReadToEnd = false;
  /// The files that the job has looked for, and that were missing at the save.
  std::vector<std::string> Absent;
  /// The directories that it has listed, with a digest of their names at the
  /// save.
  std::vector<InputFile> Listings;
  /// The date at which the runtime began to watch, in nanoseconds.
  uint64_t Began = 0;
  CUINT_STORED(CommandLine, Directory, Files, Variables, Read, ReadSize,
               HasReadToEnd, Absent, Listings, Began)
};

/// A directory, as the set-up of a program with marks has listed it.
struct InputListing {
  std::string Path;
  /// The kinds of names that count, as SetUpLog.h defines them.
  std::vector<std::string> Kinds;
  /// In order. That of a directory ends in a slash.
  std::vector<std::string> Names;
  /// The names of the run's standard output and error, if they were there.
  std::vector<std::string> Streams;
  CUINT_STORED(Path, Kinds, Names, Streams)
};

/// What such a set-up has read from a pipe.
struct PipeInput {
  /// The digest of the first HeadSize bytes.
  Digest Head;
  uint64_t HeadSize = 0;
  /// The bytes after those. A pipe that has ended has none.
  std::string Tail;
  bool HasEnded = false;
  CUINT_STORED(Head, HeadSize, Tail, HasEnded)
};

struct PipeInputs {
  std::vector<PipeInput> Pipes;
  /// Several threads have read them, so their order is a matter of chance.
  bool HaveAnyOrder = false;
  CUINT_STORED(Pipes, HaveAnyOrder)
};

/// All that a run must have in common with the saved one to jump to its mark,
/// beside what reaches the GPU.
struct MarkInputs {
  /// Those that the program's own code has read.
  std::vector<InputVariable> Variables;
  /// The digest of what the set-up has taken from standard input.
  Digest SetUpInput;
  /// False if inputs could not be told from outputs. The rest is then empty.
  bool KnowsFiles = false;
  /// The directory in which the job started.
  std::string Directory;
  /// The files that the job has read, and not changed.
  std::vector<InputFile> Read;
  /// Those that the set-up has read, as it found them. Here IsOutput says that
  /// the run had written one by then.
  std::vector<InputFile> SetUpFiles;
  std::vector<InputListing> Listings;
  /// The paths that the set-up has only asked for. WasGone is the answer.
  std::vector<InputFile> Tested;
  /// These leave out standard input.
  PipeInputs SetUpPipes;
  CUINT_STORED(Variables, SetUpInput, KnowsFiles, Directory, Read, SetUpFiles,
               Listings, Tested, SetUpPipes)
};

/// Calls Visit with each stretch of pages that the window holds, in order.
template <typename Callable>
void forEachStretch(const PageWindow &Window, Callable Visit) {
  const auto Holds = [&](uint64_t Page) {
    return Page < PagesPerWindow &&
           (Window.Mask[Page / 64] >> Page % 64 & 1) != 0;
  };
  for (uint64_t First = 0, End = 0; First < PagesPerWindow; First = End + 1) {
    for (End = First; Holds(End);)
      ++End;
    if (End != First)
      Visit(Range{Window.Start + First * HostPageSize,
                  (End - First) * HostPageSize});
  }
}

inline uint64_t storedBytesOf(const PageWindow &Window) {
  uint64_t Size = 0;
  forEachStretch(Window, [&](const Range &Pages) { Size += Pages.Size; });
  return Size;
}

/// Whether the mappings are in order and hold their windows, and each
/// descriptor has the values that its kind needs.
bool isConsistent(const ProcessState &Process);

} // namespace cuint

#endif // CUINT_STORE_PROCESSSTATE_H
