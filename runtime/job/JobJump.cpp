// Job's members that take a rerun from its first mark to the saved one.
#include "job/Job.h"

#include "cuda/LoadedObjects.h"
#include "resume/marks/MarkedImage.h"

#include <fstream>

namespace cuint {
namespace {

/// Less the program's own name, which may change with the machine.
Digest digestOfCommandLine() {
  std::ifstream Words("/proc/self/cmdline");
  Digest All;
  std::string Word;
  for (std::getline(Words, Word, '\0'); std::getline(Words, Word, '\0');)
    All = chain(All, digestOf(Word));
  return All;
}

std::string describe(const std::vector<StateName> &Names) {
  std::string Text;
  for (const StateName &Each : Names)
    Text += (Text.empty() ? "" : ", ") + inQuotes(Each.Name) + " (" +
            describeBytes(Each.Size) + ")";
  return Text.empty() ? "nothing" : Text;
}

bool haveSameNames(const SetUpState &A, const SetUpState &B) {
  return std::equal(A.Names.begin(), A.Names.end(), B.Names.begin(),
                    B.Names.end(), [](const StateName &X, const StateName &Y) {
                      return X.Name == Y.Name && X.Size == Y.Size;
                    });
}

} // namespace

void Job::takeSetUp() {
  SetUpState &SetUp = Loop.Last.SetUp;
  AddressSpace &Addresses = Devices.addresses();
  emptyPools();
  auto Start = std::make_unique<RelocationTable>(Addresses, Devices.watch());
  // These are inputs that no call shows.
  const Checked Inputs = !isClosed()              ? Checked::All
                         : hasLoosePinnedMemory() ? Checked::Regions
                                                  : Checked::Nothing;
  for (const auto &Each : Devices) {
    const ContextScope Scope(Each->Gpu.context());
    Start->addDevice(Each->Gpu, Each->Tools, Devices.size() == 1, Inputs);
    SetUp.Layout =
        chain(SetUp.Layout, layoutOf(Each->Gpu, Devices.size() == 1));
  }
  Loop.State.addTo(*Start);
  SetUp.Chunks = Start->checks();
  SetUp.Names = Loop.State.names();
  SetUp.CommandLine = digestOfCommandLine();
  SetUp.Code = Symbols.codeDigest();
  if (!HasManyLaunchers)
    SetUp.Calls = chain(Keep.rerun().history().AllSteps,
                        isClosed() ? Reached.Form : Digest{});
  if (Record) {
    Record->harvest();
    SetUp.Inputs = chain(Reached.Inputs, Record->lateInputs());
  }
  SetUp.Readings = Keep.journal().contents(Tape::Readings);

  Loop.Allocations.take(Devices, Loop.State);
  Loop.FirstState = Loop.State.digest();
  Loop.LaneCount = Devices.size();
  Loop.RegionPrint = Addresses.regions().fingerprint();
  Loop.Bindings = chain(chain(Devices.watch().bindings(), Start->bindings()),
                        {Loop.RegionPrint, 0});
  Loop.Start = std::move(Start);
}

void Job::checkSetUp(const SetUpState &Then) const {
  const SetUpState &Now = Loop.Last.SetUp;
  if (!haveSameNames(Now, Then))
    throw Refusal{"the program names " + describe(Now.Names) +
                  " as its state, and named " + describe(Then.Names) +
                  " before"};
  if (Now.Layout != Then.Layout || Now.Chunks.size() != Then.Chunks.size())
    throw Refusal{"the program has other allocations or device variables at "
                  "its first mark"};
  if (Keep.options().Resume == ResumeMode::Force)
    return;
  if (Now.CommandLine != Then.CommandLine)
    throw Refusal{"the program has other command-line arguments", true};
  if (Now.Code != Then.Code)
    throw Refusal{"a kernel has code that has changed", true};
  if (Now.Calls != Then.Calls || Now.Inputs != Then.Inputs)
    throw Refusal{"the GPU calls before the first mark have other arguments or "
                  "contents, or are other calls",
                  true};
  if (const uint64_t Address = Loop.Start->findDifference(Then.Chunks)) {
    const std::string Name = Loop.State.nameAt(Address);
    throw Refusal{(Name.empty() ? "device, managed or pinned memory"
                                : "the state " + inQuotes(Name)) +
                      " has other contents at the first mark",
                  true};
  }
}

void Job::changeAllocations(const std::vector<ChangedAllocation> &Changes) {
  for (const ChangedAllocation &Change : Changes) {
    const auto &[Address, Size, PooledSize] = Change;
    DeviceState *const Owner = Devices.holding(Address);
    if (!Owner)
      throw Refusal{"the program uses other GPUs"};
    const ContextScope Scope(Owner->Gpu.context());
    if (Size == 0) {
      dropFromArena(*Owner, Address);
      continue;
    }
    allocateDespiteLoans(*Owner, Size, [&] {
      Owner->Gpu.arena().allocateAt(Change.Address, Change.Size);
    });
    if (PooledSize != 0)
      Owner->Pool.add(Address, PooledSize);
  }
}

void Job::jump(const Checkpoint &Saved, const MarkState &Mark) {
  checkSetUp(Mark.SetUp);
  if (Saved.Resumes != Way::FastForward)
    becomeOpen(Mark.WhyNotReplayable);
  else if (!isClosed())
    throw openUnlikeBefore(WhyNotReplayable);
  checkBindings(Saved);

  Loop.Start->lookUp(Mark.Relocations, Saved.Forward.Devices);
  changeAllocations(Mark.Allocations);
  Loop.State.restore(*Loop.Start, Keep.awaitedData(), Mark.Relocations);
  SetUpState Ours = std::move(Loop.Last.SetUp);
  Loop.Last = Mark;
  Loop.Last.SetUp = std::move(Ours);
  Loop.Count = Mark.Number;
  Loop.HasRestarted = true;
  Reached = Mark.Reached;
  Events.jumpTo(Mark.EventsRecorded);
  WorkBegan = Clock::now() - Duration(Mark.WorkNanoseconds);
  Keep.jump();

  if (isClosed()) {
    Loop.State.copy();
    Record.reset();
    startPlaying(Saved);
    Play->startAt(Mark.Reached);
    arriveIfDue(true);
    return;
  }
  restore(Saved);
  if (Saved.Resumes == Way::Jump)
    Keep.pass(true);
}

bool Job::firstMark(Hold &Held, const char *File, unsigned Line) {
  awaitFlights(Held);
  if (!enter(Held, {}))
    endMarks("there is no GPU that it can protect");
  if (const std::string Library = libraryThatJoinsProcesses(); !Library.empty())
    endMarks("it has loaded " + Library +
             ", and its processes would not all jump to the same mark");
  if (Keep.whySuspended())
    endMarks("it has cancelled a kernel in its set-up, which a rerun could not "
             "repeat");
  if (Play)
    endMarks("the run that was saved did not use them");
  try {
    lookForHiddenState();
    count(nullptr, CallKind::Mark);
    if (areMarksUsable() && !drainForMark(Held))
      throw Failure("the GPU has faulted");
    if (!Loop.HasEnded)
      takeSetUp();
  } catch (const Failure &Error) {
    endMarks(Error.what());
  }
  Loop.Count = 1;
  Loop.File = File;
  Loop.Line = Line;
  Loop.Thread = pthread_self();
  if (Loop.HasEnded) {
    arriveIfDue(false);
    return false;
  }

  noteWork();
  Keep.noteSkippedOutput();
  Loop.LastTaken = Clock::now();
  Loop.Pace.pass(Loop.LastTaken, markLatency());
  const Checkpoint *const Saved = Keep.rerun().awaited();
  const bool Jumps = Saved != nullptr && Saved->Mark;
  try {
    if (Jumps)
      jump(*Saved, *Saved->Mark);
  } catch (const Failure &Error) {
    throw Refusal{std::string("restoring it failed: ") + Error.what()};
  }
  if (!Jumps && Devices.size() == 1 && hasLoosePinnedMemory())
    becomeOpen("it has pinned memory that is not named");
  if (!Saved)
    whileClosed([&] { restartJournal(Held, Loop.LastTaken); });
  if (!isClosed())
    Keep.noteOpen("");
  Loop.IsServing = true;
  updateSaveable();
  return Jumps;
}

void Job::saveMarked(Checkpoint &Saved, BlobWriter &Out) {
  MarkState &Mark = Saved.Mark.emplace(Loop.Last);
  Loop.Start->prepareToSave();
  const std::string Named = Loop.State.save(*Loop.Start, Out, Mark.Relocations);
  // Even at the same address, a rerun would not have the same contents there.
  if (!Named.empty())
    throw NotReplayable(
        "the state " + Named +
        " holds a pointer that it did not have at the first mark, "
        "to memory that is not named; name that memory too, or keep "
        "an index");
  bool HasStrays = false;
  for (const auto &Each : Devices) {
    const ContextScope Scope(Each->Gpu.context());
    Saved.Forward.Devices.push_back(saveImage(
        {Each->Gpu, Each->Tools, *Loop.Start, !isClosed()}, Out, HasStrays));
  }
  if (HasStrays && !addressesStayPut())
    throw NotReplayable(
        "device or managed memory holds an address that it did not "
        "have at the first mark, "
        "and that differs from run to run unless the job runs under "
        "'setarch -R'");
  if (HasStrays)
    Saved.Forward.BoundAddresses = Loop.Bindings;
}

} // namespace cuint
