#include "resume/marks/StandardLibraries.h"

#include "files/DescriptorOrigins.h"
#include "files/Disk.h"
#include "files/OpenFiles.h"
#include "files/Streams.h"
#include "host/OwnImports.h"
#include "support/Algorithms.h"

#include <fcntl.h>
#include <iostream>
#include <stdio_ext.h>

namespace cuint {
namespace {

/// Runs Action on the state of rand(). setstate() writes the generator's place
/// and kind into the first word of the state that it puts aside.
template <typename Callable> void withRandomState(Callable Action) {
  constexpr std::array<size_t, 5> SizeByKind{8, 32, 64, 128, 256};
  alignas(int32_t) static std::array<char, 8> Spare{};
  char *const State = setstate(Spare.data());
  uint32_t First = 0;
  std::memcpy(&First, State, sizeof First);
  Action(State, SizeByKind[First % SizeByKind.size()]);
  setstate(State);
}

template <typename Callable> void withRandom48State(Callable Action) {
  std::array<unsigned short, 3> State{};
  std::copy_n(seed48(State.data()), State.size(), State.begin());
  Action(reinterpret_cast<char *>(State.data()), sizeof State);
  seed48(State.data());
}

uint64_t placeOf(int Descriptor) {
  FILE *const Stream = streamOf(Descriptor);
  return Stream ? ftello(Stream) : lseek(Descriptor, 0, SEEK_CUR);
}

/// Whether a file that is also open for writing is being read at a place which
/// the offset of its next write does not tell.
bool isReadAtOwnPlace(int Descriptor, const struct stat &Status) {
  FILE *const Stream = streamOf(Descriptor);
  return (Stream && __freading(Stream) != 0) ||
         ((fcntl(Descriptor, F_GETFL) & O_APPEND) != 0 &&
          placeOf(Descriptor) < static_cast<uint64_t>(Status.st_size));
}

} // namespace

std::vector<Range> placesThatCannotBeSet() {
  // After its table, a stream buffer has the three pointers by which it reads.
  std::vector<Range> Places{{addressOf(std::cin.rdbuf()), 4 * sizeof(char *)}};
  for (const auto &[Number, Path] : pathsOfDescriptors())
    if (FILE *const Stream = streamOf(Number);
        Stream && __freadable(Stream) != 0 && lseek(Number, 0, SEEK_CUR) < 0) {
      Places.push_back(
          {addressOf(Stream) + offsetof(FILE, _IO_read_ptr), sizeof(char *)});
      Places.push_back(
          {addressOf(Stream->_IO_buf_base),
           addressOf(Stream->_IO_buf_end) - addressOf(Stream->_IO_buf_base)});
    }
  return Places;
}

void StandardLibraries::begin(std::vector<std::ostream *> Own) {
  Streams = std::move(Own);
  Streams.insert(Streams.begin(), &std::cout);
  const OwnImports Imports = readOwnImports();
  const auto Uses = [&](std::initializer_list<std::string_view> Names) {
    return anyOf(Imports.Uses, [&](const OwnImports::Use &Each) {
      return startsWithAny(Each.Name, Names);
    });
  };
  // seed48() would undo the choice of another multiplier.
  UsesRandom48 = Uses({"drand48", "lrand48", "mrand48"}) && !Uses({"lcong48"});
  const auto Add = [&](int Number, const std::string &Path, int Access) {
    if (struct stat Status{}; fstat(Number, &Status) == 0 &&
                              S_ISREG(Status.st_mode) &&
                              (fcntl(Number, F_GETFL) & O_ACCMODE) == Access &&
                              !startsWithAny(Path, {"/proc/", "/sys/"}))
      Inputs.push_back({Number,
                        Status.st_ino,
                        Path,
                        {Path.substr(Path.rfind('/') + 1), placeOf(Number)},
                        Access == O_RDWR,
                        isReadAtOwnPlace(Number, Status)});
  };
  for (const auto &[Number, Path] : pathsOfDescriptors())
    Add(Number, Path, O_RDONLY);
  // These come last, since checkpoints of format 6 do not count them.
  for (const auto &[Number, Path] : programOpenFiles())
    if (Number > STDERR_FILENO)
      Add(Number, Path, O_RDWR);
}

LibraryState StandardLibraries::describe() const {
  LibraryState Now;
  withRandomState(
      [&](const char *State, size_t Size) { Now.Random.assign(State, Size); });
  if (UsesRandom48)
    withRandom48State([&](const char *State, size_t Size) {
      Now.Random48.assign(State, Size);
    });
  for (auto Each = Inputs.rbegin(); Each != Inputs.rend(); ++Each) {
    const auto &[Number, Inode, Path, Start, IsWritable, WasRead] = *Each;
    struct stat Status{};
    // A jump or the loop may have put another file of that name in its place.
    const bool IsOpen =
        fstat(Number, &Status) == 0 &&
        (Status.st_ino == Inode || targetOf(pathOfDescriptor(Number)) == Path);
    const FileOffset Place{Start.Path, IsOpen ? placeOf(Number) : Start.Offset};
    const bool IsNeeded =
        IsWritable ? IsOpen && (WasRead || isReadAtOwnPlace(Number, Status))
                   : Place.Offset != Start.Offset;
    // Files of the same name are told apart by their order.
    if (IsNeeded || anyOf(Now.Reading, [&](const FileOffset &Later) {
          return Later.Path == Place.Path;
        }))
      Now.Reading.insert(Now.Reading.begin(), Place);
  }
  for (const std::ostream *Each : Streams)
    Now.Formats.push_back(static_cast<uint64_t>(Each->precision()) << 40 |
                          uint64_t{static_cast<uint8_t>(Each->fill())} << 32 |
                          static_cast<uint32_t>(Each->flags()));
  return Now;
}

void StandardLibraries::restore(const LibraryState &Saved) const {
  const auto From = [](const std::string &Bytes) {
    return [&Bytes](char *State, size_t Size) {
      if (Size == Bytes.size())
        Bytes.copy(State, Size);
    };
  };
  withRandomState(From(Saved.Random));
  if (UsesRandom48)
    withRandom48State(From(Saved.Random48));
  auto Next = Inputs.begin();
  for (const FileOffset &Place : Saved.Reading) {
    Next = std::find_if(Next, Inputs.end(), [&](const Input &Each) {
      return Each.Start.Path == Place.Path;
    });
    if (Next == Inputs.end())
      throw Refusal{"the loop was reading " + inQuotes(Place.Path) +
                    ", which this run has not opened"};
    const int Number = Next++->Descriptor;
    const auto Offset = static_cast<off_t>(Place.Offset);
    FILE *const Stream = streamOf(Number);
    // What the set-up has read ahead may be out of date.
    if (Stream) {
      __fpurge(Stream);
      std::fflush(Stream);
    }
    Stream ? fseeko(Stream, Offset, SEEK_SET) : lseek(Number, Offset, SEEK_SET);
  }
  for (size_t Index = 0; Index < std::min(Streams.size(), Saved.Formats.size());
       ++Index) {
    const uint64_t Format = Saved.Formats[Index];
    Streams[Index]->precision(static_cast<std::streamsize>(Format >> 40));
    Streams[Index]->fill(static_cast<char>(Format >> 32));
    Streams[Index]->flags(
        static_cast<std::ios::fmtflags>(static_cast<uint32_t>(Format)));
  }
}

} // namespace cuint
