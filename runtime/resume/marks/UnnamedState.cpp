#include "resume/marks/UnnamedState.h"

#include "cuda/SymbolName.h"
#include "files/DescriptorOrigins.h"
#include "host/ProgramHeap.h"
#include "host/ProgramLibraries.h"
#include "host/ProgramPipes.h"
#include "host/ProgramThreads.h"
#include "host/StaticVariables.h"
#include "resume/marks/StandardLibraries.h"
#include "support/Algorithms.h"

#include <fstream>
#include <unwind.h>

namespace cuint {
namespace {

/// The functions that have called the one with the mark.
struct Callers {
  Range Frames;
  /// What they keep in registers across that call.
  std::vector<uint64_t> Registers{};
};

Callers callersFrom(uint64_t Start) {
  Callers Found{{Start, 0}};
  _Unwind_Backtrace(
      [](_Unwind_Context *Frame, void *Into) {
        auto &[Frames, Registers] = *static_cast<Callers *>(Into);
        // This is where the frame of the function that it has called ends.
        const uint64_t Inner = _Unwind_GetCFA(Frame);
        if (Inner == Frames.Start)
          // These are rbx, rbp and r12 to r15.
          for (const int Number : {3, 6, 12, 13, 14, 15})
            Registers.push_back(_Unwind_GetGR(Frame, Number));
        Frames.Size =
            std::max(Frames.Start + Frames.Size, Inner) - Frames.Start;
        return _URC_NO_REASON;
      },
      &Found);
  return Found;
}

/// An object with virtual functions begins with the address of its table.
uint64_t tableOfFileStreams() {
  const std::ofstream Sample;
  return *pointerTo<uint64_t>(addressOf(&Sample));
}

/// What begins as a file stream may be the remains of one, or just that word.
bool isOpenStream(uint64_t Address) {
  const std::ofstream &Stream = *pointerTo<std::ofstream>(Address);
  return Stream.std::ios::rdbuf() == Stream.rdbuf() && Stream.is_open();
}

std::vector<Range> without(Range Bytes, const std::vector<Range> &SortedHoles) {
  std::vector<Range> Parts;
  const uint64_t End = Bytes.Start + Bytes.Size;
  uint64_t At = Bytes.Start;
  for (const Range &Hole : SortedHoles) {
    if (const uint64_t Until = std::min(Hole.Start, End); At < Until)
      Parts.push_back({At, Until - At});
    At = std::max(At, Hole.Start + Hole.Size);
  }
  if (At < End)
    Parts.push_back({At, End - At});
  return Parts;
}

void sortByStart(std::vector<Range> &Ranges) {
  sortBy(Ranges, [](const Range &Each) { return Each.Start; });
}

Range bytesOf(const cuint_local &Local) {
  return {addressOf(Local.start), Local.size};
}

Range bytesOf(const std::vector<uint64_t> &Words) {
  return {addressOf(Words.data()), Words.size() * sizeof(uint64_t)};
}

} // namespace

void watchUnnamedState() {
  watchProgramHeap();
  watchProgramLibraries([](const char *Import) -> void * {
    for (const ImportChooser Choose :
         {wrapperOfHeapCall, wrapperOfThreadCall, wrapperOfReadCall})
      if (void *const Wrapper = Choose(Import))
        return Wrapper;
    return nullptr;
  });
}

/// Follows pointers from the roots to the blocks that they lead to.
class UnnamedState::Search {
public:
  Search(UnnamedState &Owner, std::vector<Range> Unwatched,
         std::vector<Range> Reachable)
      : State(Owner), Holes(std::move(Unwatched)), Blocks(std::move(Reachable)),
        IsReached(Blocks.size()) {
    sortByStart(Holes);
    sortByStart(Blocks);
  }

  /// Watches a variable, and with Follows what it leads to.
  void addRoot(const Range &Bytes, const std::string &Name, bool Follows = true,
               int Local = -1) {
    State.Labels.push_back(Name);
    watch(Bytes, Follows, Local);
    // A reference may be to a part of a block.
    reach(Bytes.Start);
    finish(Name);
  }
  /// Watches only what it leads to.
  void addNamed(const Range &Bytes, const std::string &Name) {
    scan(Bytes);
    finish(Name);
  }

private:
  void reach(uint64_t Address) {
    if (Blocks.empty() || Address < Blocks.front().Start ||
        Address >= Blocks.back().Start + Blocks.back().Size)
      return;
    const size_t Index = std::partition_point(Blocks.begin(), Blocks.end(),
                                              [&](const Range &Each) {
                                                return Each.Start <= Address;
                                              }) -
                         Blocks.begin() - 1;
    if (holds(Blocks[Index], Address) && !IsReached[Index]) {
      IsReached[Index] = true;
      Pending.push_back(Blocks[Index]);
    }
  }

  /// Returns the open file streams among the Bytes.
  std::vector<Range> scan(const Range &Bytes) {
    std::vector<Range> Streams;
    const uint64_t End = Bytes.Start + Bytes.Size;
    for (uint64_t At = roundUp(Bytes.Start, 8); At + 8 <= End; At += 8)
      if (const uint64_t Word = *pointerTo<uint64_t>(At);
          Word == StreamTable && At + sizeof(std::ofstream) <= End &&
          isOpenStream(At)) {
        Streams.push_back({At, sizeof(std::ofstream)});
        At += sizeof(std::ofstream) - 8;
      } else {
        reach(Word);
      }
    return Streams;
  }

  void watch(const Range &Bytes, bool Follows, int Local) {
    for (const Range &Unnamed : without(Bytes, Holes)) {
      const std::vector<Range> Streams =
          Follows ? scan(Unnamed) : std::vector<Range>();
      for (const Range &Each : Streams)
        State.Streams.push_back(pointerTo<std::ofstream>(Each.Start));
      for (const Range &Part : without(Unnamed, Streams))
        State.Pieces.push_back(
            {{Part.Start - (Local < 0 ? 0 : Bytes.Start), Part.Size},
             digestOf(pointerTo(Part.Start), Part.Size),
             State.Labels.size() - 1,
             Local});
    }
  }

  void finish(const std::string &Name) {
    if (!Pending.empty())
      State.Labels.push_back("memory that " + Name + " leads to");
    while (!Pending.empty()) {
      const Range Block = Pending.back();
      Pending.pop_back();
      const size_t Before = State.Pieces.size();
      // A shared library may have freed it.
      if (isReadable(Block.Start) && isReadable(Block.Start + Block.Size - 1))
        watch(Block, true, -1);
      if (State.Pieces.size() != Before)
        State.BlockLabels[Block.Start] = State.Labels.size() - 1;
    }
  }

  UnnamedState &State;
  std::vector<Range> Holes;
  std::vector<Range> Blocks;
  std::vector<bool> IsReached;
  std::vector<Range> Pending;
  const uint64_t StreamTable = tableOfFileStreams();
};

std::string UnnamedState::take(const MarkSite &Site, const NamedState &Named,
                               bool WithLibraries,
                               const std::function<bool(uint64_t)> &IsSaved) {
  // This may find plug-ins, and so add their blocks.
  const std::vector<StaticVariable> OfLibraries =
      WithLibraries && !IsAssumedNamed ? libraryStatics()
                                       : std::vector<StaticVariable>();
  std::vector<Range> Blocks = takeProgramHeap();
  if (IsAssumedNamed)
    return "";
  if (!Site.Locals)
    return "the tool has not checked its mark, which needs GCC and no warning "
           "from the build";
  std::vector<StaticVariable> Statics;
  try {
    Statics = programStatics();
  } catch (const Failure &Error) {
    return Error.what();
  }

  sortByStart(Excluded);
  std::vector<Range> Holes = Excluded;
  const std::vector<Range> NamedBytes = Named.ranges();
  Holes.insert(Holes.end(), NamedBytes.begin(), NamedBytes.end());
  for (const cuint_local *Each = Site.Locals; Each->name; ++Each)
    if (Each->use == CUINT_DEAD)
      Blocks.push_back(bytesOf(*Each));
  Search From(*this, std::move(Holes), std::move(Blocks));
  for (const cuint_local *Each = Site.Locals; Each->name; ++Each)
    if (const Range Bytes = bytesOf(*Each); Each->use != CUINT_DEAD &&
                                            !IsSaved(Bytes.Start) &&
                                            isReadable(Bytes.Start))
      From.addRoot(Bytes, inQuotes(Each->name), Each->use == CUINT_LIVE,
                   static_cast<int>(Each - Site.Locals));
  for (const Range &Bytes : NamedBytes)
    From.addNamed(Bytes, "the state " + inQuotes(Named.nameAt(Bytes.Start)));
  for (const auto &[Symbol, Bytes, IsThreadLocal] : Statics) {
    HasThreadLocals |= IsThreadLocal && !without(Bytes, Excluded).empty();
    if (!IsSaved(Bytes.Start))
      From.addRoot(Bytes, inQuotes(signatureOf(Symbol)));
  }
  for (const auto &[Path, Bytes, IsThreadLocal] : OfLibraries) {
    HasThreadLocals |= IsThreadLocal;
    From.addRoot(Bytes, "a variable of " + inQuotes(Path));
  }
  for (const Range &Bytes : placesThatCannotBeSet())
    From.addRoot(Bytes, "its place in a pipe or in std::cin");
  const auto [Frames, Registers] = callersFrom(addressOf(Site.Callers));
  From.addRoot(Frames, "a local of a calling function");
  From.addNamed(bytesOf(Registers), "a local of a calling function");
  From.addNamed(bytesOf(InRegions), "pinned or managed memory");
  ChecksLibraries = WithLibraries;
  ThreadValues = programThreadValues(ChecksLibraries);
  From.addNamed(bytesOf(ThreadValues), "a thread-specific value");

  std::vector<uint64_t> Starts;
  Starts.reserve(BlockLabels.size());
  for (const auto &[Start, Label] : BlockLabels)
    Starts.push_back(Start);
  watchFrees(std::move(Starts));
  IsTaken = true;
  OpenFiles = programOpenFiles();
  PipeReads = readsFromPipes();
  LibraryChanges = changesToLibraries();
  return "";
}

std::string UnnamedState::findObstacle(const MarkSite &Site) {
  if (!IsTaken)
    return "";
  // This comes first, since a library that is closed has no memory to compare.
  if (const char *const Unseen =
          programRunsOtherThreads(HasThreadLocals)
              ? "it runs another thread, whose variables cannot be checked"
          : changesToLibraries() != LibraryChanges
              ? "the loop loads or closes a library"
          : readsFromPipes() != PipeReads
              ? "the loop reads from a pipe or a socket"
          : programThreadValues(ChecksLibraries) != ThreadValues
              ? "the loop changes a thread-specific value"
              : nullptr)
    return Unseen + std::string(". If a jump loses nothing by that, call "
                                "cuint_assume_named");
  const Clock::time_point Began = Clock::now();
  const std::string Changed = findChange(Site);
  const bool HasSameFiles = programOpenFiles() == OpenFiles;
  Budget.spend(Began);
  if (!Changed.empty())
    return "the loop changes " + Changed +
           ", which is not named. Name it with cuint_state, or if it does not "
           "matter, call cuint_exclude_memory or cuint_assume_named";
  return HasSameFiles
             ? ""
             : "it has other files open than at the first mark, or another "
               "working directory. Undo such a change within its trip, or if a "
               "jump loses nothing by it, call cuint_assume_named";
}

std::string UnnamedState::findChange(const MarkSite &Site) {
  const auto Changed =
      std::find_if(Pieces.begin(), Pieces.end(), [&](const Piece &Each) {
        const uint64_t Base =
            Each.Local < 0 ? 0 : addressOf(Site.Locals[Each.Local].start);
        return (Each.Local < 0 && freedBlock() != 0) ||
               digestOf(pointerTo(Base + Each.Bytes.Start), Each.Bytes.Size) !=
                   Each.Contents;
      });
  if (Changed == Pieces.end())
    return "";
  return Labels[Changed->Local < 0 && freedBlock() != 0
                    ? BlockLabels.at(freedBlock())
                    : Changed->Label];
}

} // namespace cuint
