// The functions by which a program says what its checkpoints hold.
#include "api/Api.h"

using namespace cuint;

namespace {

void nameState(MarkedLoop &Marks, const std::string &Name, const Range &Bytes) {
  if (Marks.count() != 0)
    return Marks.end("it names the state " + inQuotes(Name) +
                     " after its first mark");
  try {
    Marks.state().add(Name, Bytes);
  } catch (const Failure &Error) {
    fatal(ExitStatus::BadSetting,
          "cannot keep the state " + inQuotes(Name) + ": " + Error.what());
  }
}

Range wholeAllocationsOf(const Range &Bytes) {
  uint64_t Start = Bytes.Start;
  uint64_t End = Start + Bytes.Size;
  CUdeviceptr Base = 0;
  size_t Size = 0;
  if (driver().MemGetAddressRange(&Base, &Size, Start) == CUDA_SUCCESS)
    Start = Base;
  if (driver().MemGetAddressRange(&Base, &Size, End - 1) == CUDA_SUCCESS)
    End = Base + Size;
  return {Start, End - Start};
}

void includeMemory(Job &TheJob, const Range &Bytes) CUINT_LOCKED {
  if (Bytes.Size == 0 || !TheJob.admit({}))
    return;
  DeviceSet &Devices = TheJob.session().Devices;
  const MemoryKind Kind = Devices.addresses().kindOf(Bytes.Start);
  if (Kind == MemoryKind::Arena || Kind == MemoryKind::Variable)
    return;
  if (MarkedLoop &Marks = TheJob.ways().marks(); Kind == MemoryKind::Unknown)
    return nameState(
        Marks, "region " + std::to_string(Marks.state().names().size() + 1),
        Bytes);
  const std::optional<Range> Known = Devices.savedAllocationAt(Bytes.Start);
  if (Known ? !holds(*Known, Bytes)
            : Devices.addresses().kindOf(Bytes.Start + Bytes.Size - 1) != Kind)
    fatal(ExitStatus::BadSetting,
          "cuint_include_memory is given more bytes than were allocated");
  if (Known)
    return;
  TheJob.endReplay("it adds memory to its checkpoints");
  // A kernel that is given a part can reach the rest.
  TheJob.allocator().addOutside(wholeAllocationsOf(Bytes), true);
}

void excludeMemory(Job &TheJob, Range Bytes, Exclusion When) CUINT_LOCKED {
  if (Bytes.Size == 0 || !TheJob.admit({}))
    return;
  DeviceSet &Devices = TheJob.session().Devices;
  const std::optional<Range> Whole = Devices.savedAllocationAt(Bytes.Start);
  if (!Whole)
    return TheJob.ways().marks().unnamed().exclude(Bytes);
  if (!holds(*Whole, Bytes))
    fatal(ExitStatus::BadSetting,
          "cuint_exclude_memory is given more bytes than were allocated");
  // The program does not know that its allocation has been rounded up.
  if (DeviceState *const Owner = Devices.holding(Bytes.Start))
    Bytes.Size += Owner->Gpu.arena().paddingAt(Bytes.Start + Bytes.Size);
  Devices.addresses().exclusions().add(Bytes, When);
  // A replayable program is saved in the middle of trips.
  if (When == Exclusion::AtMarks && programHasMarks() &&
      !Devices.addresses().regions().contains(Bytes.Start + 1))
    TheJob.endReplay("it leaves memory out at marks");
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming): as in the header

void cuint_state(const char *name, void *start, size_t size) {
  changeCheckpoints(__func__, [&](Job &TheJob) {
    nameState(TheJob.ways().marks(), name ? name : "",
              {addressOf(start), size});
  });
}

void cuint_assume_named() {
  withCheckpoints(
      [](Job &TheJob) { TheJob.ways().marks().unnamed().assumeNamed(); });
}

void cuint_assume_stateless() {
  withCheckpoints([](Job &TheJob) { TheJob.ways().marks().assumeStateless(); });
}

void cuint_include_memory(void *start, size_t size) {
  changeCheckpoints(__func__, [&](Job &TheJob) CUINT_LOCKED {
    includeMemory(TheJob, {addressOf(start), size});
  });
}

void cuint_exclude_memory(const void *start, size_t size,
                          cuint_exclusion when) {
  changeCheckpoints(__func__, [&](Job &TheJob) CUINT_LOCKED {
    if ((when != CUINT_AT_MARKS && when != CUINT_DISPOSABLE) || size >> 48 != 0)
      fatal(ExitStatus::BadSetting,
            "cuint_exclude_memory takes a size in bytes, and CUINT_AT_MARKS or "
            "CUINT_DISPOSABLE");
    excludeMemory(TheJob, {addressOf(start), size},
                  when == CUINT_DISPOSABLE ? Exclusion::Always
                                           : Exclusion::AtMarks);
  });
}

// NOLINTEND(readability-identifier-naming)
