#include "resume/marks/MarkedLoop.h"

#include "cuda/LoadedObjects.h"
#include "resume/marks/MarkedImage.h"
#include "support/Algorithms.h"

#include <fstream>
#include <utility>

namespace cuint {
namespace {

/// Leaves out the program's own name, which may change with the machine.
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

// It is linked in only with cuint_mark_at; see api/Mark.cpp.
extern __attribute__((weak)) const bool ProgramHasMarks;

bool programHasMarks() { return &ProgramHasMarks != nullptr; }

void MarkedLoop::discountPause(Duration Time) {
  LastTaken = std::min(Clock::now(), LastTaken + Time);
  Trips.discount(Time);
}

void MarkedLoop::end(const std::string &Reason) {
  if (!programHasMarks() || Current.exchange(Stage::Ended) == Stage::Ended)
    return;
  if (Run.Resume.steps().awaitsJump())
    throw Refusal{"it is at a mark, which cannot be used now: " + Reason};
  const std::string Text = "marks are not used from here on: " + Reason;
  // The loop may be over, and a replayable program can do without them.
  if (Run.State.isReplayable())
    return warn(First ? Text + ". A resume fast-forwards from the last one"
                      : Text);
  reportLoss(Run, Text);
}

void MarkedLoop::noteUnrepeatable(const char *Reason) {
  if (First)
    Unrepeatable = Reason;
}

bool MarkedLoop::hasLoosePinnedMemory() {
  AddressSpace &Addresses = Run.Devices.addresses();
  return anyOf(Addresses.regions().byKey(), [&](const auto &Each) {
    return !Named.covers(Each.second) &&
           Addresses.exclusions().of(Each.second) == Exclusion::Never;
  });
}

void MarkedLoop::lookForUnsavedState() {
  UnsavedState &Unsaved = Run.Unsaved;
  if (Run.Devices.size() > 1 && hasLoosePinnedMemory())
    note(Unsaved, "it has several GPUs, and pinned memory that is not named");
  if (IsAssumedStateless || Run.State.isReplayable())
    return;
  if (const std::string Caller = unseenCallerOfMpi();
      !Caller.empty() && Run.Directory.rankCount() != 0)
    note(Unsaved, Caller + " may leave messages of MPI in flight unseen");
  note(Unsaved, unseenStateOnGpu());
  // Nothing tells what a graph will run.
  if (!Unsaved.UsesGraphs)
    return;
  if (Run.Devices.arrays().Made != 0)
    note(Unsaved, "a graph may write a CUDA array");
  if (const auto Code = Run.Kernels.findOwn(
          [](const Kernel &Each) { return !Each.HiddenState.empty(); }))
    note(Unsaved, "a graph may run the kernel " + inQuotes(Code->Name) +
                      ", and " + Code->HiddenState);
}

bool MarkedLoop::checkUsable() {
  if (!mayBeUsed())
    return false;
  if (!Run.Unsaved.Reason.empty() && !IsAssumedStateless)
    end(Run.Unsaved.Reason +
        ". If no trip of the loop depends on what an earlier one left there, "
        "call cuint_assume_stateless()");
  if (Unrepeatable)
    end(Unrepeatable);
  if (First && Run.Devices.size() != First->DeviceCount)
    end("it has begun to use another GPU since its first mark");
  return mayBeUsed();
}

bool MarkedLoop::pass(const MarkSite &Here) {
  const auto PlaceOf = [](const MarkSite &Mark) {
    return std::string(Mark.File) + ":" + std::to_string(Mark.Line);
  };
  if (Count == 0)
    Thread = pthread_self();
  else if (mayBeUsed() &&
           (Here.Line != Site.Line || std::strcmp(Here.File, Site.File) != 0))
    end("it has marks in two places, " + PlaceOf(Site) + " and " +
        PlaceOf(Here));
  if (pthread_self() != Thread) {
    end("it has marks in two threads");
    return false;
  }
  Site = Here;
  // The counter of a loop around the call may be in a register.
  if (Here.Entered && std::exchange(*Here.Entered, 1) == 0 && Count != 0 &&
      !Unnamed.isAssumedNamed())
    end("the function that has its mark has been called again. Put all loops "
        "around the mark in that function");
  if (Count == 1 && mayBeUsed() && Named.digest() == First->NamedBytes)
    end("no named state has changed in the first trip. Name the loop's "
        "counter, or else count the trips");
  ++Count;
  return true;
}

void MarkedLoop::takeSetUp(std::optional<Digest> LateInputs) {
  DeviceSet &Devices = Run.Devices;
  const bool IsReplayable = Run.State.isReplayable();
  SetUpState &SetUp = Last.SetUp;
  auto Taken = std::make_unique<FirstMark>(
      FirstMark{{Devices.addresses(), Devices.pointers()}});
  // What the host writes to such memory is an input that no call shows.
  const Checked Inputs = !IsReplayable            ? Checked::All
                         : hasLoosePinnedMemory() ? Checked::Regions
                                                  : Checked::Nothing;
  for (const auto &Each : Devices) {
    const ContextScope Scope(Each->Gpu.context());
    Taken->Addresses.addDevice(Each->Gpu, Each->Tools, Devices.size() == 1,
                               Inputs);
    SetUp.Layout =
        chain(SetUp.Layout, layoutOf(Each->Gpu, Devices.size() == 1));
  }
  Named.addTo(Taken->Addresses);
  SetUp.Chunks = Taken->Addresses.checks();
  SetUp.Names = Named.names();
  SetUp.CommandLine = digestOfCommandLine();
  SetUp.Code = Run.Kernels.codeDigest();
  const Position &Reached = Run.Calls.position();
  if (!Run.Calls.threads().HasManyLaunchers)
    SetUp.Calls = chain(Run.Resume.steps().history().AllSteps,
                        IsReplayable ? Reached.Form : Digest{});
  if (LateInputs)
    SetUp.Inputs = chain(Reached.Inputs, *LateInputs);
  SetUp.Readings = Run.Directory.journal().contents(Tape::Readings);

  Taken->Allocations.take(Devices, Named);
  Taken->DeviceCount = Devices.size();
  Taken->RegionPrint = Devices.addresses().regions().fingerprint();
  Taken->Bindings =
      chain(chain(Devices.pointers().bindings(), Taken->Addresses.bindings()),
            {Taken->RegionPrint, 0});
  Taken->NamedBytes = Named.digest();
  First = std::move(Taken);
  // Pinned memory may be a part of the heap, and checkpoints hold it.
  for (const Range &Each : Devices.addresses().regions().places())
    Unnamed.exclude(Each);
  Unnamed.follow(First->Addresses.pointersInRegions());
  WhyUnchecked = Unnamed.take(
      Site, Named, !IsAssumedStateless, [&](uint64_t Address) CUINT_LOCKED {
        return Devices.addresses().kindOf(Address) != MemoryKind::Unknown;
      });
  Libraries.begin(Unnamed.streams());
  LastTaken = Clock::now();
}

// A checkpoint that is at a mark already has been jumped to by now.
void MarkedLoop::beginServing() {
  if (!WhyUnchecked.empty())
    end(WhyUnchecked + ", so state that is not named cannot be found. If all "
                       "is named, call cuint_assume_named()");
  Stage Expected = Stage::SettingUp;
  Current.compare_exchange_strong(Expected, Stage::Serving);
}

Reply MarkedLoop::keepIfInSetUp(Reply Given) {
  constexpr size_t MaxNumbers = 1 << 13;
  std::vector<uint64_t> &Ours = Last.SetUp.Replies;
  if (!programHasMarks() || Count != 0 || Given.Error != cudaSuccess ||
      Ours.size() == MaxNumbers)
    return Given;
  if (const Checkpoint *Saved = Run.Resume.awaited(); Saved && Saved->Mark)
    if (const std::vector<uint64_t> &Theirs = Saved->Mark->SetUp.Replies;
        Ours.size() + 2 <= Theirs.size())
      Given.Values = {Theirs[Ours.size()], Theirs[Ours.size() + 1]};
  Ours.insert(Ours.end(), Given.Values.begin(), Given.Values.end());
  return Given;
}

std::optional<std::vector<ChangedAllocation>>
MarkedLoop::findChanges(bool IsNeeded) {
  std::vector<ChangedAllocation> Changes;
  std::string Obstacle;
  if (!First->Allocations.compare(Run.Devices, Named, Changes))
    Obstacle = "device memory has been allocated or freed since the first "
               "mark, and no named state points to it. Do that before the "
               "loop, or name the pointer";
  else if (Run.Devices.addresses().regions().fingerprint() !=
           First->RegionPrint)
    Obstacle = "managed or pinned memory has been allocated or freed since the "
               "first mark. Do that before the loop";
  else if (Run.Files.hasFileAtTwoOffsets())
    Obstacle =
        "it has opened one file twice, and is writing it at two offsets. "
        "Open it once, or close it within each trip";
  else if (IsNeeded || Unnamed.isCheap())
    Obstacle = Unnamed.findObstacle(Site);
  if (Obstacle.empty())
    return Changes;
  passOver(Obstacle);
  return std::nullopt;
}

void MarkedLoop::passOver(const std::string &Obstacle) {
  if (Obstacle == std::exchange(LastObstacle, Obstacle))
    return;
  const std::string Text = "marks are passed over for now: " + Obstacle;
  Run.State.isReplayable() ? warn(Text) : reportLoss(Run, Text);
}

void MarkedLoop::take(std::vector<ChangedAllocation> Changes,
                      const Digest &LateInputs, MarkedOutput Output) {
  const Clock::time_point Now = Clock::now();
  const History &Past = Run.Resume.steps().history();
  LastObstacle.clear();
  Last.Number = Count;
  Last.Reached = Run.Calls.position();
  Last.Past = {Past.Length, {}, Past.AllSteps, Past.Hints};
  Last.EventsRecorded = Run.Events.records();
  Last.WorkNanoseconds = (Now - Run.Work.Began).count();
  Last.Allocations = std::move(Changes);
  Last.Output = std::move(Output);
  Last.Libraries = Libraries.describe();
  LastTaken = Now;
  Origin.store(Count, std::memory_order_release);
  Run.Calls.restartAt(Last.Reached);
  Last.Reached.LateInputs = LateInputs;
  Run.Directory.journal().restart();
  if (Run.State.whySuspended())
    Run.State.suspend(nullptr);
}

MarkState MarkedLoop::capture(ForwardState &Gpus, BlobWriter &Out) {
  MarkState Mark = Last;
  Mark.WhyNotReplayable = Run.State.whyNotReplayable();
  Mark.Relocations.clear();
  First->Addresses.prepareToSave();
  // Even at the same address, a rerun would not have the same contents there.
  if (const std::string Name =
          Named.save(First->Addresses, Out, Mark.Relocations);
      !Name.empty())
    throw NotReplayable(
        "the state " + Name +
        " holds a pointer that it did not have at the first mark, to memory "
        "that is not named; name that memory too, or keep an index");
  bool HasStrays = false;
  for (const auto &Each : Run.Devices) {
    const ContextScope Scope(Each->Gpu.context());
    Gpus.Devices.push_back(saveImage(
        {Each->Gpu, Each->Tools, First->Addresses, !Run.State.isReplayable()},
        Out, HasStrays));
  }
  if (HasStrays && !addressesStayPut())
    throw NotReplayable("device or managed memory holds an address that it did "
                        "not have at the first mark, and that differs from run "
                        "to run unless the job runs under 'setarch -R'");
  if (HasStrays)
    Gpus.BoundAddresses = First->Bindings;
  return Mark;
}

void MarkedLoop::checkSetUp(const SetUpState &Then) const {
  const SetUpState &Now = Last.SetUp;
  if (!haveSameNames(Now, Then))
    throw Refusal{"the program names " + describe(Now.Names) +
                  " as its state, and named " + describe(Then.Names) +
                  " before"};
  if (Now.Layout != Then.Layout || Now.Chunks.size() != Then.Chunks.size())
    throw Refusal{"the program has other allocations or device variables at "
                  "its first mark"};
  if (Run.Settings.Resume == ResumeMode::Force)
    return;
  if (Now.CommandLine != Then.CommandLine)
    throw Refusal{"the program has other command-line arguments", true};
  if (Now.Code != Then.Code)
    throw Refusal{"a kernel has code that has changed", true};
  if (Now.Calls != Then.Calls || Now.Inputs != Then.Inputs)
    throw Refusal{"the GPU calls before the first mark have other arguments or "
                  "contents, or are other calls",
                  true};
  if (const uint64_t Address = First->Addresses.findDifference(Then.Chunks)) {
    const std::string Name = Named.nameAt(Address);
    throw Refusal{(Name.empty() ? "device, managed or pinned memory"
                                : "the state " + inQuotes(Name)) +
                      " has other contents at the first mark",
                  true};
  }
}

void MarkedLoop::jump(const Checkpoint &Saved, const MarkState &Mark,
                      const std::function<void()> &PutBack) {
  checkBindings(gpusOf(Saved), First->Bindings);
  First->Addresses.lookUp(Mark.Relocations, gpusOf(Saved).Devices);
  PutBack();
  Libraries.restore(Mark.Libraries);
  Named.restore(First->Addresses, Run.Resume.data(), Mark.Relocations);
  SetUpState Ours = std::exchange(Last, Mark).SetUp;
  Last.SetUp = std::move(Ours);
  Last.Gpus.reset();
  Origin = Count = Mark.Number;
  Run.Calls.restartAt(Mark.Reached);
  Run.Events.jumpTo(Mark.EventsRecorded);
  Run.Work.Began = Clock::now() - Duration(Mark.WorkNanoseconds);
  Run.Resume.jump();
}

size_t MarkedLoop::restoreGpus(const Checkpoint &Saved) {
  size_t NextBlob = blobsOfNamedState(Last);
  cuint::restoreGpus(Run, gpusOf(Saved),
                     [&](DeviceState &Owner, const DeviceImage &Image) {
                       restoreImage({Owner.Gpu, Owner.Tools, First->Addresses,
                                     !Run.State.isReplayable()},
                                    Image, Run.Resume.data(), NextBlob);
                     });
  return NextBlob;
}

} // namespace cuint
