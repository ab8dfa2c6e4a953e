#include "interruptify/Driver/Occupancy.h"

#include "Trial.h"

#include "interruptify/Frontend/DeviceCompiler.h"
#include "interruptify/Rewrite/Rewrite.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

#include <future>
#include <variant>

using namespace llvm;

namespace interruptify {
namespace {

constexpr unsigned WarpSize = 32;
constexpr unsigned WarpsInLargestBlock = 32;
constexpr unsigned MaxRegisters = 255;
constexpr unsigned SineBytes = 40;

/// A multiprocessor has four quarters of 512 registers for each lane, and hands
/// them out in eights.
unsigned warpsWith(unsigned Registers, unsigned Architecture) {
  const unsigned Slots =
      Architecture == 750                                            ? 32
      : is_contained({700, 720, 800, 900, 1000, 1030}, Architecture) ? 64
                                                                     : 48;
  return std::min<unsigned>(Slots,
                            4 * (512 / alignTo(std::max(Registers, 1U), 8)));
}

unsigned registersFor(unsigned Warps) {
  return std::min<unsigned>(MaxRegisters,
                            alignDown(512 / divideCeil(Warps, 4), 8));
}

/// One kernel of the compiler's, for one architecture.
struct Build {
  Usage::key_type Key;
  /// Holds in its source.
  std::string Selector;
  /// The callees in which it can stop, if it is known to have any.
  std::set<Position> Callees{};
};

/// In warps or, where the size of a block is known, in blocks.
unsigned occupancyOf(const Resources &Used, unsigned Architecture) {
  return warpsWith(Used.Registers, Architecture) /
         std::max<unsigned>(divideCeil(Used.MaxThreads, WarpSize), 1);
}

bool hasLessOccupancy(const Resources &Now, Resources Before,
                      unsigned Architecture) {
  Before.MaxThreads = Now.MaxThreads;
  return occupancyOf(Now, Architecture) < occupancyOf(Before, Architecture);
}

// The slow path of a sine has an array, which costs nothing wherever it is.
bool hasMoreSpills(const Resources &Now, const Resources &Before,
                   unsigned /*Architecture*/) {
  const unsigned Harmless =
      Before.ArrayBytes <= SineBytes ? alignTo(Before.ArrayBytes, 8) : 0;
  return Now.StackBytes > std::max(Before.StackBytes, Harmless) ||
         Now.SpillBytes > Before.SpillBytes;
}

StringRef firstErrorIn(StringRef Output) {
  const size_t At = Output.find("error");
  return Output.substr(At == StringRef::npos ? 0 : At).split('\n').first.trim();
}

/// The first error that names one of the lines with the kernel's edits, or in
/// a template that such a line uses. Empty if there is none.
StringRef complaintOf(const Kernel &Subject, const Plan &Unit,
                      StringRef Output) {
  const Position &Start = *Subject.BodyStarts.begin();
  unsigned End = Start.Offset;
  const Safepoints Stops = Subject.Stops.value_or(Safepoints());
  for (const Span &Each : Stops.Spans)
    End = std::max(End, Each.End);
  // The parameters may take some lines too.
  const StringRef Text = Unit.Files.at(Start.Path).Text;
  const unsigned Head = Stops.Head != 0 ? Stops.Head : Start.Offset;
  const unsigned Last = Subject.Where.Line + Text.slice(Head, End).count('\n');
  StringRef Error;
  for (const StringRef Message : split(Output, '\n')) {
    if (Message.contains("): error") || Message.contains("): warning"))
      Error = Message.contains("): error") ? firstErrorIn(Message) : "";
    StringRef Rest = Message;
    unsigned Line = 0;
    if (!Rest.consume_front(Subject.Where.File + "("))
      Rest = Message.ends_with(" of " + Subject.Where.File)
                 ? Message.rsplit(" at line ").second
                 : "";
    if (!Error.empty() && !Rest.consumeInteger(10, Line) &&
        Line >= Subject.Where.Line && Line <= Last)
      return Error;
  }
  return "";
}

/// What the original's kernels use, or the compiler's complaint.
using PlainTrial = std::shared_future<std::variant<Usage, std::string>>;

/// It runs beside the first trial of the edits, since most files need both.
PlainTrial beginPlainTrial(const Installation &Home, const NvccCommand &Command,
                           const CudaSource &Source,
                           const std::string &Directory) {
  return std::async(
      std::launch::async, [&, Directory]() -> std::variant<Usage, std::string> {
        if (const std::error_code Problem =
                sys::fs::create_directories(Directory))
          return Problem.message();
        Expected<Usage> Found =
            tryCompiling(Home, Command, Source, Source.Path, {}, Directory);
        if (!Found)
          return toString(Found.takeError());
        return std::move(*Found);
      });
}

class Fitter {
public:
  Fitter(const Installation &Place, const NvccCommand &Steps,
         const CudaSource &File, const Choices &Options, Plan &Whole,
         std::string Scratch)
      : Home(Place), Command(Steps), Source(File), Chosen(Options), Unit(Whole),
        Directory(std::move(Scratch)) {}

  Error fit(const PlainTrial &Original) {
    if (Error Problem = measure().moveInto(With))
      return Problem;
    for (Kernel *Each : candidates())
      if (buildsOf(*Each).empty() && !isForced(*Each))
        offer(*Each, "its registers cannot be counted in this kind of build");
    if (all_of(candidates(), [&](Kernel *Each) { return isFree(*Each); }))
      return Error::success();
    if (const auto *Complaint = std::get_if<std::string>(&Original.get()))
      return createStringError(*Complaint);
    Plain = std::get<Usage>(Original.get());

    bool AnyLimit = false;
    for (Kernel *Each : candidates())
      if (losesOccupancy(*Each))
        AnyLimit |= limit(*Each, UINT_MAX);
    const Usage Unlimited = With;
    // A toolkit before 12.4 has no __maxnreg__.
    if (AnyLimit && errorToBool(measure().moveInto(With)))
      return withoutLimits();
    if (dropCostlyCallees())
      return Error::success();
    std::vector<Kernel *> Costly;
    for (Kernel *Each : candidates())
      if (!isFree(*Each))
        Costly.push_back(Each);
    With = Unlimited;
    for (Kernel *Each : Costly) {
      stopsOf(*Each).Limits.clear();
      if (!isForced(*Each))
        offer(*Each, Slower);
      else if (losesLargestBlock(*Each) && !limit(*Each, WarpsInLargestBlock))
        drop(*Each, NoRoom);
    }
    return Error::success();
  }

  /// Whether fit() has changed the edits, and must be tried again.
  bool isUnsettled() const { return IsUnsettled; }

  std::vector<Kernel *> candidates() {
    std::vector<Kernel *> Found;
    for (Kernel &Each : make_second_range(Unit.Kernels))
      if (safepointsIn(Each) != 0)
        Found.push_back(&Each);
    return Found;
  }

  static void drop(Kernel &Subject, const Twine &Reason) {
    Subject.Stops = noSafepoints(Reason.str());
  }

private:
  static constexpr StringLiteral NoRoom =
      "it would need more registers, and they cannot be limited";
  static constexpr StringLiteral Slower =
      "it would lose occupancy, or spill registers";

  static std::string withRemedy(const Kernel &Subject, const Twine &Reason) {
    return (Reason + "; --safepoints=" + Subject.Name + " accepts that").str();
  }

  static void offer(Kernel &Subject, const Twine &Reason) {
    drop(Subject, withRemedy(Subject, Reason));
  }

  static Safepoints &stopsOf(Kernel &Subject) {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it is a candidate
    return *Subject.Stops;
  }

  bool isForced(const Kernel &Subject) const {
    return modeFor(Subject, Chosen) == SafepointMode::All;
  }

  /// The instances of a library's kernel call different functions, so one need
  /// not cost the others their safepoints. Returns true if it has dropped any.
  bool dropCostlyCallees() {
    std::set<Position> Costly;
    for (Kernel *Each : candidates())
      for (const Build &One : buildsOf(*Each))
        if (const auto Test =
                [&](auto Which) {
                  return Which(With[One.Key], Plain[One.Key], One.Key.first);
                };
            !isForced(*Each) && (Test(hasLessOccupancy) || Test(hasMoreSpills)))
          Costly.insert(One.Callees.begin(), One.Callees.end());
    if (Costly.empty())
      return false;
    for (Kernel *Each : candidates()) {
      Safepoints &Stops = stopsOf(*Each);
      Stops.Limits.clear();
      if (!isForced(*Each) && !Stops.Callees.empty())
        dropCallees(Stops, Costly, withRemedy(*Each, Slower));
    }
    return IsUnsettled = true;
  }

  Error withoutLimits() {
    for (Kernel *Each : candidates()) {
      stopsOf(*Each).Limits.clear();
      if (losesLargestBlock(*Each))
        drop(*Each, NoRoom);
      else if (!isForced(*Each) && !isFree(*Each))
        offer(*Each, Slower);
    }
    return Error::success();
  }

  Expected<Usage> measure() {
    Expected<Tree> Copies = rewriteTree(Unit);
    if (!Copies)
      return Copies.takeError();
    const std::string Root = Directory + "/source";
    if (Error Problem = writeFiles(Copies->Files, Root, Unit))
      return Problem;
    return tryCompiling(Home, Command, Source,
                        Root + "/" + Copies->MainFiles.front(),
                        {"-I" + Root + "/" + ForwardingDirectory}, Directory);
  }

  /// The compilers may spell a lambda or a dependent type in other ways. Then
  /// the kernel's bare name has to do.
  const std::vector<Build> &buildsOf(Kernel &Subject) {
    const auto [Entry, IsNew] = Builds.try_emplace(&Subject);
    if (!IsNew)
      return Entry->second;
    std::map<std::string, FrameShape> Shapes;
    // An instance without frames has the edits all the same.
    for (const std::string &Symbol : make_first_range(Subject.Instances))
      Shapes[demangleKernel(Symbol)].Selector = "true";
    for (const auto &[Symbol, Shape] : stopsOf(Subject).Frames)
      Shapes[demangleKernel(Symbol)] = Shape;
    for (const Usage::key_type &Key : make_first_range(With)) {
      const std::string Here = "__CUDA_ARCH__ == " + utostr(Key.first);
      if (const auto Found = Shapes.find(Key.second); Found != Shapes.end())
        Entry->second.push_back({Key, Here + " && " + Found->second.Selector,
                                 Found->second.Callees});
      else if (!isKnown(Key.second) &&
               (StringRef(Key.second)
                    .starts_with("void " + Subject.Name + "<") ||
                StringRef(Key.second).starts_with(Subject.Name + "(")))
        Entry->second.push_back({Key, Here});
    }
    return Entry->second;
  }

  bool isKnown(const std::string &Name) {
    if (Known.empty())
      for (const Kernel &Each : make_second_range(Unit.Kernels))
        for (const std::string &Symbol : make_first_range(Each.Instances))
          Known.insert(demangleKernel(Symbol));
    return Known.count(Name) != 0;
  }

  /// Test gets the resources with safepoints, those without, and the
  /// architecture.
  template <typename Callable> bool anyBuild(Kernel &Subject, Callable Test) {
    return any_of(buildsOf(Subject), [&](const Build &Each) {
      return Test(With[Each.Key], Plain[Each.Key], Each.Key.first);
    });
  }

  bool isFree(Kernel &Subject) {
    return !losesOccupancy(Subject) && !anyBuild(Subject, hasMoreSpills);
  }

  bool losesOccupancy(Kernel &Subject) {
    return anyBuild(Subject, hasLessOccupancy);
  }

  /// A launch that worked could then fail.
  bool losesLargestBlock(Kernel &Subject) {
    return anyBuild(Subject, [](const Resources &Now, const Resources &Before,
                                unsigned Architecture) {
      return Now.MaxThreads == 0 &&
             warpsWith(Now.Registers, Architecture) <
                 std::min(warpsWith(Before.Registers, Architecture),
                          WarpsInLargestBlock);
    });
  }

  /// Keeps room for as many warps as the plain kernel has, up to MostWarps.
  /// False if no limit can be written.
  bool limit(Kernel &Subject, unsigned MostWarps) {
    Safepoints &Stops = stopsOf(Subject);
    if ((Stops.Bounds ? Stops.Bounds->End : Stops.Head) == 0 ||
        anyBuild(Subject, [](const Resources &Now, const Resources &,
                             unsigned) { return !Now.CanBeLimited; }))
      return false;
    for (const auto &[Key, Selector, Callees] : buildsOf(Subject)) {
      const Resources &Before = Plain[Key];
      if (Stops.Bounds) {
        // More blocks than any multiprocessor holds would bring a warning.
        unsigned &Blocks = Stops.Limits[Selector];
        Blocks =
            std::max(Blocks, std::min(occupancyOf(Before, Key.first), 16U));
      } else {
        unsigned &Registers =
            Stops.Limits.try_emplace(Selector, MaxRegisters).first->second;
        Registers = std::min(
            Registers, registersFor(std::min(
                           warpsWith(Before.Registers, Key.first), MostWarps)));
      }
    }
    return true;
  }

  const Installation &Home;
  const NvccCommand &Command;
  const CudaSource &Source;
  const Choices &Chosen;
  Plan &Unit;
  std::string Directory;
  Usage With;
  /// Until it is measured, it has the least that a kernel can use.
  Usage Plain;
  std::map<const Kernel *, std::vector<Build>> Builds;
  std::set<std::string> Known;
  bool IsUnsettled = false;
};

} // namespace

void fitSafepoints(const Installation &Home, const NvccCommand &Command,
                   const CudaSource &Source, const Choices &Chosen,
                   const std::string &Directory, Plan &Unit) {
  PlainTrial Original;
  while (any_of(make_second_range(Unit.Kernels), safepointsIn)) {
    if (!Original.valid())
      Original = beginPlainTrial(Home, Command, Source, Directory + "/plain");
    Fitter Trials(Home, Command, Source, Chosen, Unit, Directory);
    Error Problem = Trials.fit(Original);
    if (!Problem && Trials.isUnsettled())
      continue;
    if (!Problem)
      return;
    const std::string Output = toString(std::move(Problem));
    std::vector<Kernel *> Culprits = Trials.candidates();
    erase_if(Culprits, [&](const Kernel *Each) {
      return complaintOf(*Each, Unit, Output).empty();
    });
    for (Kernel *Each : Culprits)
      Fitter::drop(*Each, "it does not compile with safepoints: " +
                              complaintOf(*Each, Unit, Output));
    if (!Culprits.empty())
      continue;
    // The edits of a called function are the next to suspect.
    copy_if(Trials.candidates(), std::back_inserter(Culprits),
            [](const Kernel *Each) {
              return Each->Stops && !Each->Stops->Callees.empty();
            });
    for (Kernel *Each : Culprits.empty() ? Trials.candidates() : Culprits)
      Fitter::drop(*Each, "its file does not compile with safepoints: " +
                              firstErrorIn(Output));
  }
}

} // namespace interruptify
