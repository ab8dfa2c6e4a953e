#include "process/Restorer.h"

#include "files/Disk.h"
#include "process/HoldSignal.h"
#include "process/Identity.h"
#include "process/MemoryMap.h"
#include "process/Revival.h"
#include "support/Log.h"

#include <asm/prctl.h>
#include <cstring>
#include <map>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <thread>

namespace cuint {

// Makes the steps at RDI until one has a negative number. That one has a stack,
// a function and its argument. After a failure it makes the steps at RSI
// instead.
asm(R"(
  .pushsection .rodata
  .hidden cuint_steps, cuint_steps_end
  .globl cuint_steps, cuint_steps_end
cuint_steps:
  mov %rsi, %r12
  mov %rdi, %rbx
1:
  mov (%rbx), %rax
  mov 8(%rbx), %rdi
  mov 16(%rbx), %rsi
  mov 24(%rbx), %rdx
  mov 32(%rbx), %r10
  mov 40(%rbx), %r8
  mov 48(%rbx), %r9
  test %rax, %rax
  js 2f
  syscall
  add $64, %rbx
  cmp $-4095, %rax
  jb 1b
  cmpq $0, -8(%rbx)
  je 1b
  mov %r12, %rbx
  jmp 1b
2:
  mov %rdx, %rsp
  xor %ebp, %ebp
  call *%rsi
cuint_steps_end:
  .popsection
)");
extern const char StepsCode asm("cuint_steps");
extern const char StepsCodeEnd asm("cuint_steps_end");

namespace {

/// Only the pages that are used cost anything.
constexpr uint64_t OwnSize = 256 << 20;
constexpr uint64_t EndOfUserSpace = (uint64_t{1} << 47) - HostPageSize;

struct Parcel {
  Range Mapped;
  Range Bytes;
};

/// Returns the middle of the largest gap that both this process and the image
/// leave.
uint64_t findRoom(const std::vector<SavedMapping> &Theirs, uint64_t Size) {
  std::multimap<uint64_t, uint64_t> Taken;
  for (const SavedMapping &Each : Theirs)
    Taken.emplace(Each.Start, Each.Size);
  for (const FoundMapping &Each : readMappings("/proc/self/maps"))
    Taken.emplace(Each.Saved.Start, Each.Saved.Size);
  Range Largest{};
  uint64_t End = 0;
  for (const auto &[Start, Length] : Taken) {
    if (Start > End && Start - End > Largest.Size)
      Largest = {End, Start - End};
    End = std::max(End, Start + Length);
  }
  if (Largest.Size < Size + 2 * OwnSize)
    throw Failure("there are too few free addresses to load it");
  return (Largest.Start + (Largest.Size - Size) / 2) / OwnSize * OwnSize;
}

void endOtherThreads() {
  takeHoldSignal([](int, ucontext_t &) { syscall(SYS_exit, 0); });
  // A thread may end with a lock of the allocator's, so they are listed only
  // once. If one has started another meanwhile, this run can only end.
  const std::vector<pid_t> Others = otherThreads();
  for (const pid_t Thread : Others)
    signalThread(Thread, 0);
  for (const Clock::time_point Deadline =
           Clock::now() + std::chrono::seconds(20);
       threadCount() != 1; sched_yield())
    if (Clock::now() > Deadline) {
      constexpr std::string_view Text =
          "cuint: error: a thread keeps this process from becoming the job's "
          "image, which is kept\n";
      syscall(SYS_write, STDERR_FILENO, Text.data(), Text.size());
      syscall(SYS_exit_group, ExitStatus::Refused);
    }
}

} // namespace

Restorer::Restorer(const std::vector<SavedMapping> &Mappings,
                   uint64_t StagedBytes) {
  const uint64_t Start = findRoom(Mappings, OwnSize + StagedBytes);
  void *const Got = mmap(pointerTo(Start), OwnSize + StagedBytes, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  const size_t CodeSize = addressOf(&StepsCodeEnd) - addressOf(&StepsCode);
  if (addressOf(Got) != Start ||
      mprotect(Got, OwnSize, PROT_READ | PROT_WRITE) != 0 ||
      mprotect(std::memcpy(Got, pointerTo(addressOf(&StepsCode)), CodeSize),
               HostPageSize, PROT_READ | PROT_EXEC) != 0) {
    const std::string Reason = std::strerror(errno);
    munmap(Got, OwnSize + StagedBytes);
    throw Failure("there is no memory to load it: " + Reason);
  }
  Own = {Start, OwnSize};
  Stage = {Start + OwnSize, StagedBytes};
}

Restorer::~Restorer() { munmap(pointerTo(Own.Start), Own.Size + Stage.Size); }

uint64_t Restorer::keep(std::string_view Bytes) {
  if (Bytes.size() > Own.Size - Used)
    throw Failure("it has too many parts");
  Bytes.copy(pointerTo<char>(Own.Start + Used), Bytes.size());
  return Own.Start + std::exchange(Used, Used + roundUp(Bytes.size(), 16));
}

void Restorer::add(const SystemCall &Call, bool IsNeeded) {
  Steps.push_back({Call.Number, Call.Arguments, IsNeeded ? 1 : 0});
}

void Restorer::addClearing() {
  // The kernel would go on writing to the thread's old memory.
  if (const auto [Offset, Size] = rseqArea(); Size != 0)
    add(SystemCall(SYS_rseq, pthread_self() + Offset, Size, 1, RseqSignature),
        false);
  const uint64_t End = Stage.Start + Stage.Size;
  add(SystemCall(SYS_munmap, 0, Own.Start));
  add(SystemCall(SYS_munmap, End, EndOfUserSpace - End));
}

void Restorer::run(const ProcessState &Saved, std::string_view Handover) {
  prctl_mm_map Layout{};
  if (Saved.Layout.size() * sizeof(uint64_t) != offsetof(prctl_mm_map, auxv))
    throw Failure("its description contradicts itself");
  std::memcpy(&Layout, Saved.Layout.data(), offsetof(prctl_mm_map, auxv));
  Layout.exe_fd = UINT32_MAX;
  add(SystemCall(SYS_munmap, Stage.Start, Stage.Size), false);
  add(SystemCall(SYS_prctl, PR_SET_MM, PR_SET_MM_MAP, keepValue(Layout),
                 sizeof Layout));
  add(SystemCall(SYS_arch_prctl, ARCH_SET_FS, Saved.ThreadPointer));
  add(SystemCall(-1, keepValue(Parcel{Own, {keep(Handover), Handover.size()}}),
                 Saved.Entry, Saved.Stack));
  const size_t FirstAfterFailure = Steps.size();
  constexpr std::string_view Text =
      "cuint: error: the system has refused a step of loading the job's image, "
      "which is "
      "kept. CUINT_WAY=replay resumes without it, if the checkpoint allows\n";
  add(SystemCall(SYS_write, STDERR_FILENO, keep(Text), Text.size()), false);
  add(SystemCall(SYS_exit_group, static_cast<long>(ExitStatus::Refused)));
  const auto *const All =
      pointerTo<Step>(keep({reinterpret_cast<const char *>(Steps.data()),
                            Steps.size() * sizeof(Step)}));

  endOtherThreads();
  pointerTo<void(const Step *, const Step *)>(Own.Start)(
      All, All + FirstAfterFailure);
  __builtin_unreachable();
}

std::string Restorer::collect(const void *Handover) {
  const auto [Mapped, Bytes] = *static_cast<const Parcel *>(Handover);
  std::string Copy(pointerTo<char>(Bytes.Start), Bytes.Size);
  munmap(pointerTo(Mapped.Start), Mapped.Size);
  return Copy;
}

} // namespace cuint
