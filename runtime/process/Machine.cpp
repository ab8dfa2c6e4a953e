#include "process/Machine.h"

#include "process/MemoryMap.h"
#include "process/ProcFiles.h"
#include "support/Algorithms.h"

#include <cpuid.h>
#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

namespace cuint {
namespace {

struct FeatureWord {
  unsigned Leaf;
  unsigned Subleaf;
  /// EAX, EBX, ECX or EDX.
  unsigned Register;
  /// The bits that stand for instructions which a program can use.
  uint32_t Mask;
};

/// New words go at the end.
constexpr std::array<FeatureWord, 7> FeatureWords{{
    {1, 0, 2, 0x7ed81203},          // SSE3 to AVX, FMA, AES, F16C, RDRAND
    {7, 0, 1, 0xfcaf0928},          // BMI, AVX2, RTM, AVX-512, ADX, SHA
    {7, 0, 2, 0x00005f42},          // more of AVX-512, GFNI, VAES
    {7, 0, 3, 0x03c0010c},          // more of AVX-512, AMX
    {7, 1, 0, 0x00a00030},          // AVX-VNNI, BF16, IFMA
    {0xd, 1, 0, 0x00000003},        // XSAVEOPT, XSAVEC
    {0x80000001, 0, 2, 0x00210861}, // LZCNT, SSE4A, XOP, FMA4, TBM
}};

uint64_t savedRegisters() {
  uint32_t Low = 0;
  uint32_t High = 0;
  asm("xgetbv" : "=a"(Low), "=d"(High) : "c"(0));
  return uint64_t{High} << 32 | Low;
}

/// The C library keeps the addresses of the vDSO's functions.
Digest layoutOfVdso() {
  const uint64_t Start = getauxval(AT_SYSINFO_EHDR);
  Digest Layout;
  for (const FoundMapping &Each : readMappings("/proc/self/maps"))
    if (Each.Saved.Kind == Backing::Kernel)
      Layout = chain(Layout, {Each.Saved.Start - Start, Each.Saved.Size});
  void *const Vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
  for (const char *Name : {"clock_gettime", "clock_getres", "gettimeofday",
                           "time", "getcpu", "getrandom"})
    if (const void *const Function =
            Vdso ? dlsym(Vdso, ("__vdso_" + std::string(Name)).c_str())
                 : nullptr)
      Layout = chain(Layout, {digestOf(Name).Low, addressOf(Function) - Start});
  dlerror();
  return Layout;
}

} // namespace

std::string whySystemLacksImages() {
  unsigned Size = 0;
  if (prctl(PR_SET_MM, PR_SET_MM_MAP_SIZE, &Size, 0, 0) != 0 ||
      access("/proc/self/pagemap", R_OK) != 0)
    return "the kernel lacks what CONFIG_CHECKPOINT_RESTORE gives, or /proc is "
           "hidden";
  if (getauxval(AT_SECURE) != 0)
    return "the program has privileges that its user has not";
  // Their shadow memory takes terabytes of addresses.
  const bool IsSanitized =
      dlsym(RTLD_DEFAULT, "__asan_init") || dlsym(RTLD_DEFAULT, "__tsan_init");
  dlerror();
  return IsSanitized ? "the program is built with a sanitizer" : "";
}

MachineTraits describeMachine() {
  MachineTraits Own;
  utsname System{};
  uname(&System);
  Own.Kernel = System.release;
  // Reading on would wake each core.
  std::ifstream Cores("/proc/cpuinfo");
  for (std::string Line; Own.Processor.empty() && std::getline(Cores, Line);)
    if (startsWithAny(Line, {"model name"}))
      Own.Processor = Line.substr(std::min(Line.find(':') + 2, Line.size()));
  for (const auto &[Leaf, Subleaf, Register, Mask] : FeatureWords) {
    std::array<unsigned, 4> Values{};
    __get_cpuid_count(Leaf, Subleaf, Values.data(), &Values[1], &Values[2],
                      &Values[3]);
    Own.Features.push_back(Values[Register] & Mask);
  }
  Own.Registers = (Own.Features[0] & bit_OSXSAVE) != 0 ? savedRegisters() : 0;
  Own.Vdso = layoutOfVdso();
  return Own;
}

std::string whyMachineDiffers(const MachineTraits &Saved) {
  const MachineTraits Own = describeMachine();
  bool HasFeatures = Saved.Features.size() <= Own.Features.size();
  for (size_t Index = 0; HasFeatures && Index < Saved.Features.size(); ++Index)
    HasFeatures = (Saved.Features[Index] & ~Own.Features[Index]) == 0;
  if (!HasFeatures || Saved.Registers != Own.Registers)
    return "it was made on another kind of processor (" + Saved.Processor + ")";
  return Saved.Vdso == Own.Vdso
             ? ""
             : "it was made under another Linux kernel (" + Saved.Kernel + ")";
}

} // namespace cuint
