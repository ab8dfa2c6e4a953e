#include "launch/KernelRegistry.h"

#include "cuda/Driver.h"
#include "cuda/LoadedObjects.h"
#include "cuda/Real.h"
#include "cuda/SymbolName.h"
#include "cuint/frame.cuh"
#include "support/Algorithms.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace cuint {
namespace {

constexpr std::string_view GateName = "cuint_gate";

constexpr const char *SizesNeedNewerDriver =
    "the sizes of its arguments are not known; use driver 550 or later, which "
    "can tell them";

/// Adds a parameter to Code for each index that Ask takes. Returns false if Ask
/// does not work at all, as when it is newer than the toolkit or the driver.
template <typename Query, typename Handle>
bool addParameters(Query Ask, Handle Function, Kernel &Code) {
  static_assert(int{cudaErrorInvalidValue} == int{CUDA_ERROR_INVALID_VALUE});
  for (size_t Offset = 0, Size = 0;;) {
    if (const int Error = Ask(Function, Code.Parameters.size(), &Offset, &Size))
      return Error == cudaErrorInvalidValue || !Code.Parameters.empty();
    Code.Parameters.emplace_back(Size, ByteKind::Opaque);
  }
}

/// Gives Code its parameters' sizes as the driver sees them, with nothing known
/// of their contents. Returns false if the driver is too old to tell.
bool askCudaAbout(Kernel &Code) {
  bool HasSizes = false;
  runAside([&] {
    HasSizes = addParameters(cudaFuncGetParamInfo, Code.Stub, Code);
    cudaFunction_t Function = nullptr;
    // A kernel that cannot be loaded cannot be launched either.
    if (cudaGetFuncBySymbol(&Function, Code.Stub) != cudaSuccess) {
      HasSizes = true;
      return;
    }
    if (int Bytes = 0;
        driver().FuncGetAttribute(&Bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES,
                                  Function) == CUDA_SUCCESS)
      Code.LocalBytes = Bytes;
    using Query = CUresult (*)(CUfunction, size_t, size_t *, size_t *);
    if (void *const Ask =
            HasSizes ? nullptr : findInDriver("cuFuncGetParamInfo", 12040))
      HasSizes = addParameters(reinterpret_cast<Query>(Ask), Function, Code);
  });
  return HasSizes;
}

/// Gives Code the parameters' sizes that the rewriter has recorded. Returns
/// false unless all records are sure of them, and agree.
bool takeSizesFrom(const std::vector<const KernelRecord *> &Records,
                   Kernel &Code) {
  if (Records.empty())
    return false;
  const char *const Text = Records.front()->ParameterLayouts;
  bool AreSure = allOf(Records, [&](auto *Each) {
    return std::string_view(Each->ParameterLayouts) == Text;
  });
  AreSure &= std::strchr(Text, '~') == nullptr;
  for (const ParameterLayout &Layout : parseLayouts(Text)) {
    AreSure &= !Layout.empty();
    Code.Parameters.emplace_back(Layout.size(), ByteKind::Opaque);
  }
  return AreSure;
}

/// Looks for the variable that CUINT_INTERRUPTIBLE declares in a kernel.
bool isGatedByHand(const void *Stub, const std::string &Symbol) {
  const std::string Plain = withoutFilePrefix(Symbol);
  const std::string Marker =
      "_ZZ" +
      (startsWithAny(Plain, {"_Z"}) ? Plain.substr(2)
                                    : std::to_string(Plain.size()) + Plain) +
      "E13cuint_by_hand";
  const std::string Prefix = Symbol.substr(0, Symbol.size() - Plain.size());
  bool Found = false;
  runAside([&] {
    cudaFunction_t Function = nullptr;
    CUmodule Module = nullptr;
    CUdeviceptr Address = 0;
    if (cudaGetFuncBySymbol(&Function, Stub) != cudaSuccess ||
        driver().FuncGetModule(&Module, Function) != CUDA_SUCCESS)
      return;
    for (const std::string &Name : {Marker, Prefix + Marker})
      Found |= driver().ModuleGetGlobal(&Address, nullptr, Module,
                                        Name.c_str()) == CUDA_SUCCESS;
  });
  return Found;
}

std::string unqualified(const std::string &Name) {
  return Name.substr(Name.rfind(':') + 1);
}

bool isFromToolkit(const std::string &Name) {
  return startsWithAny(Name, {"cub::", "thrust::", "cuda::"});
}

/// What the kernel can change that a rerun could not restore.
std::string hiddenStateOf(const KernelRecord &Record) {
  if ((Record.UseBits & UsesStaticLocal) != 0)
    return "it uses a static local variable, which only an image holds";
  if ((Record.UseBits & UsesDeviceHeap) != 0)
    return "it uses the device heap, which only an image holds";
  if ((Record.UseBits & UsesCodeAddresses) != 0)
    return "it stores addresses of code, which only an image keeps valid";
  if (Record.LeftAloneBecause && (Record.UseBits & UsesOnlyKnownCode) == 0)
    return "it runs code that cuda-interruptify cannot follow";
  return "";
}

/// Digests a name without the build's architectures, which the toolkit's
/// namespaces hold.
uint64_t digestOfInstance(std::string Name) {
  for (size_t At = 0; (At = Name.find("_SM_", At)) != std::string::npos;)
    Name.erase(At, Name.find(':', At) - At);
  return digestOf(Name).Low;
}

/// There are several records when files share a name; believe the worst.
void applyRecords(const std::vector<const KernelRecord *> &Records,
                  const DeviceLinks &Links, Kernel &Result) {
  const KernelRecord &First = *Records.front();
  Result.HasRecord = true;
  Result.Name = First.SourceName;
  Result.Site =
      First.SourceFile + std::string(":") + std::to_string(First.SourceLine);
  Result.MayWait = false;
  bool SameLayouts = true;
  std::set<uint64_t> Hashes;
  for (const KernelRecord *Record : Records) {
    const std::string LeftAlone =
        !Record->LeftAloneBecause ? ""
        : Record->LeftAloneBecause == std::string_view(CUINT_AWAITS_LINKS)
            ? Links.obstacleFor(Record->SymbolName)
            : Record->LeftAloneBecause;
    Result.MayWait |= !LeftAlone.empty();
    Result.Uses |= Record->UseBits;
    Hashes.insert(Record->CodeHash);
    SameLayouts &=
        std::string_view(Record->ParameterLayouts) == First.ParameterLayouts;
    if (Result.NotSkippable.empty())
      Result.NotSkippable = hiddenStateOf(*Record);
    if (Result.Obstacle.empty())
      Result.Obstacle = LeftAlone;
  }
  for (const uint64_t Hash : Hashes)
    Result.CodeHash += Hash;
  Result.Identity = Result.CodeHash;

  const std::vector<ParameterLayout> Recorded =
      parseLayouts(First.ParameterLayouts);
  if (Recorded.size() != Result.Parameters.size()) {
    if (Result.Obstacle.empty())
      Result.Obstacle = "CUDA and the rewriter disagree on its parameters";
    Result.NotSkippable = Result.Obstacle;
    return;
  }
  for (size_t Index = 0; SameLayouts && Index < Recorded.size(); ++Index)
    if (Recorded[Index].size() == Result.Parameters[Index].size())
      Result.Parameters[Index] = Recorded[Index];
}

} // namespace

void KernelRegistry::addFunction(Module Owner, const void *Stub,
                                 const char *Symbol) {
  Functions[Stub].Symbol = Symbol;
  Functions[Stub].Owners.insert(Owner);
  Resolved.reset();
}

void KernelRegistry::addVariable(Module Owner, const void *Shadow,
                                 const char *Symbol, size_t Size) {
  Variables.push_back({Owner, Shadow, signatureOf(Symbol), Size});
  Resolved.reset();
}

void KernelRegistry::addManagedVariable(Module Owner, void **Shadow,
                                        const char *Symbol, size_t Size) {
  ManagedVariables.push_back(
      {Owner, static_cast<const void *>(Shadow), signatureOf(Symbol), Size});
  Resolved.reset();
}

void KernelRegistry::addRecords(const void *GateShadow,
                                const KernelRecord *Records, unsigned Count) {
  for (unsigned Index = 0; Index < Count; ++Index)
    RecordsByGate[GateShadow].push_back(
        {signatureOf(Records[Index].SymbolName), &Records[Index]});
  Resolved.reset();
}

void KernelRegistry::addFrames(const void *GateShadow,
                               const FrameRecord *Records, unsigned Count,
                               unsigned Compiler) {
  std::unordered_map<std::string_view, const FrameRecord *> BySymbol;
  for (unsigned Index = 0; Index < Count; ++Index)
    BySymbol[Records[Index].SymbolName] = &Records[Index];
  for (NamedRecord &Each : RecordsByGate[GateShadow]) {
    Each.Frames = BySymbol[Each.Record->SymbolName];
    Each.Compiler = Compiler;
  }
  Resolved.reset();
}

// Any of the files that have the kernel may be the one whose code runs.
void KernelRegistry::applyFrames(
    const std::vector<const NamedRecord *> &Records, Kernel &Result) {
  const NamedRecord &First = *Records.front();
  for (const NamedRecord *Each : Records) {
    if (!Each->Frames || Each->Frames->NoneBecause) {
      Result.NoSafepoint = Each->Frames ? Each->Frames->NoneBecause : "";
      return;
    }
    const auto Fields = [](const NamedRecord &Of) {
      return std::make_tuple(Of.Frames->FrameBytes, Of.Frames->PointerWords,
                             Of.Frames->SharedPlaces, Of.Frames->LayoutHash,
                             Of.Compiler);
    };
    if (Fields(*Each) != Fields(First)) {
      Result.NoSafepoint =
          "it has other safepoints in each file that builds it";
      return;
    }
  }
  const FrameRecord &Record = *First.Frames;
  Result.Frames = {Record.FrameBytes, Record.PointerWords, Record.SharedPlaces,
                   digestOfAll(Record.LayoutHash,
                               Record.SharedPlaces == SharedLayoutOfCompiler
                                   ? First.Compiler
                                   : 0,
                               Record.SharedPlaces == SharedLayoutOfLinker
                                   ? digestOfObjectAt(Result.Stub)
                                   : 0)
                       .Low};
}

void KernelRegistry::resolveManaged(AddressSpace &Addresses) const {
  if (ManagedVariables.empty())
    return;
  runAside([&] {
    for (const VariableEntry &Entry : ManagedVariables)
      __cudaInitModule(Entry.Owner);
  });
  for (const VariableEntry &Entry : ManagedVariables) {
    const uint64_t Address = *static_cast<const uint64_t *>(Entry.Shadow);
    // The file that defines an extern one registers it too, with its size.
    if (Entry.Size == 0)
      continue;
    if (Addresses.kindOf(Address) != MemoryKind::Managed)
      throw Failure("the __managed__ variable " + inQuotes(Entry.Name) +
                    " was not found on the GPU");
    Addresses.regions().addNamed(Entry.Name, {Address, Entry.Size});
  }
}

bool KernelRegistry::resolve(unsigned Slot, AddressSpace &Addresses) {
  if (Resolved[Slot])
    return false;
  Described.clear();
  AddressByShadow[Slot].clear();
  std::vector<Variable> Found;
  runAside([&] {
    for (const VariableEntry &Entry : Variables) {
      // This fails for a variable that the device linker dropped.
      void *Address = nullptr;
      if (cudaGetSymbolAddress(&Address, Entry.Shadow) != cudaSuccess ||
          !AddressByShadow[Slot]
               .emplace(Entry.Shadow, addressOf(Address))
               .second)
        continue;
      // A gate's bytes are not the program's state, but its address shows
      // whether its module has moved.
      Found.push_back(
          {Entry.Name,
           {addressOf(Address), Entry.Name == GateName ? 0 : Entry.Size}});
    }
  });
  Addresses.setVariables(Slot, std::move(Found));
  resolveManaged(Addresses);
  Resolved.set(Slot);
  return true;
}

uint64_t KernelRegistry::deviceAddress(unsigned Slot,
                                       const void *Shadow) const {
  return valueOr(AddressByShadow[Slot], Shadow);
}

std::vector<CUdeviceptr> KernelRegistry::gatesOf(const Kernel &Code,
                                                 unsigned Slot) const {
  std::vector<CUdeviceptr> Gates;
  for (const void *Shadow : Code.Gates)
    if (const uint64_t Address = deviceAddress(Slot, Shadow))
      Gates.push_back(Address);
  if (Gates.empty())
    throw Failure("its gate was not found on the GPU");
  return Gates;
}

std::shared_ptr<const Kernel> KernelRegistry::kernel(const void *Function) {
  Function = valueOr(StubByHandle, Function, Function);
  auto Found = Described.find(Function);
  if (Found == Described.end())
    Found = Described.emplace(Function, new Kernel(describe(Function))).first;
  return Found->second;
}

std::shared_ptr<const Kernel>
KernelRegistry::findOwn(const std::function<bool(const Kernel &)> &Test) {
  for (const auto &[Stub, Entry] : Functions)
    if (!isFromToolkit(instanceOf(signatureOf(Entry.Symbol))) &&
        Test(*kernel(Stub)))
      return kernel(Stub);
  return nullptr;
}

Digest KernelRegistry::codeDigest() {
  std::set<uint64_t> Hashes;
  for (const auto &[Gate, Records] : RecordsByGate)
    for (const NamedRecord &Each : Records)
      if (Each.Record->SourceLine != 0)
        Hashes.insert(Each.Record->CodeHash);
  // Describing a kernel loads it, so only those beside a bare gate are tried.
  std::set<Module> WithBareGate;
  for (const VariableEntry &Gate : Variables)
    if (Gate.Name == GateName && RecordsByGate[Gate.Shadow].empty())
      WithBareGate.insert(Gate.Owner);
  for (const auto &[Stub, Entry] : Functions)
    for (Module Owner : Entry.Owners)
      if (WithBareGate.count(Owner) != 0)
        if (const auto Code = kernel(Stub);
            !Code->HasRecord && Code->CodeHash != 0)
          Hashes.insert(Code->CodeHash);
  Digest All;
  for (const uint64_t Hash : Hashes)
    All = chain(All, {Hash, 0});
  return All;
}

Kernel KernelRegistry::describe(const void *Stub) {
  const FunctionEntry &Entry = Functions[Stub];
  const std::string Signature = signatureOf(Entry.Symbol);
  const std::string Instance = instanceOf(Signature);
  Kernel Result;
  Result.Stub = Stub;
  const bool CudaGaveSizes = Entry.Owners.empty() || askCudaAbout(Result);

  std::vector<const NamedRecord *> Exact;
  // Compilers may spell a template's dependent parameter types differently.
  std::vector<const NamedRecord *> SameInstance;
  const char *WhyUnread = "cuda-interruptify has not seen its source";
  for (const VariableEntry &Gate : Variables) {
    if (Gate.Name != GateName || Entry.Owners.count(Gate.Owner) == 0)
      continue;
    Result.Gates.push_back(Gate.Shadow);
    for (const NamedRecord &Candidate : RecordsByGate[Gate.Shadow]) {
      if (Candidate.Signature == Signature)
        Exact.push_back(&Candidate);
      else if (Instance.back() == '>' &&
               instanceOf(Candidate.Signature) == Instance)
        SameInstance.push_back(&Candidate);
      else if (Candidate.Signature.empty() &&
               unqualified(Candidate.Record->SourceName) ==
                   unqualified(templateOf(Signature)))
        WhyUnread = Candidate.Record->LeftAloneBecause;
    }
  }

  const std::vector<const NamedRecord *> &Matches =
      Exact.empty() ? SameInstance : Exact;
  std::vector<const KernelRecord *> Records;
  Records.reserve(Matches.size());
  for (const NamedRecord *Each : Matches)
    Records.push_back(Each->Record);
  if (!Matches.empty())
    applyFrames(Matches, Result);
  const bool ByHand = Records.empty() && !Result.Gates.empty() &&
                      isGatedByHand(Stub, Entry.Symbol);
  const bool HasSizes = CudaGaveSizes || takeSizesFrom(Records, Result);
  if (!Records.empty())
    applyRecords(Records, Links, Result);
  else if (!ByHand)
    Result.Obstacle = Result.NotSkippable = WhyUnread;
  Result.HiddenState = Result.NotSkippable;
  Result.MayPublishHiddenState =
      !Result.HiddenState.empty() &&
      (Records.empty() || (Result.Uses & UsesStoredPointers) != 0);
  if (ByHand) {
    Result.NotSkippable = "it is gated by hand";
    Result.Uses = UsesStoredPointers | UsesPointerDistances;
  }
  // Arguments that cannot be read cannot be compared, and may point anywhere.
  if (!HasSizes && Result.Obstacle.empty())
    Result.Obstacle = SizesNeedNewerDriver;
  if (!HasSizes && Result.HiddenState.empty())
    Result.HiddenState = Result.NotSkippable = SizesNeedNewerDriver;
  if (Records.empty() || Records.front()->SourceLine == 0) {
    const std::string Name = templateOf(Signature);
    Result.HasRecord = false;
    const bool FromToolkit = isFromToolkit(Name);
    Result.FromLibrary = FromToolkit || !Records.empty();
    // The toolkit's namespaces name the architectures of the build.
    Result.Name = FromToolkit ? unqualified(Name) : Name;
    Result.MayWait &= !FromToolkit && !ByHand;
    Result.Identity =
        std::exchange(Result.CodeHash, 0) + digestOfInstance(Instance);
    // Nothing else would tell that its code has changed.
    if (ByHand)
      Result.CodeHash = digestOfObjectAt(Stub);
    // A redo can tell the noise in them from input, by what the kernel leaves
    // in memory.
    if (Result.NotSkippable.empty() &&
        anyOf(Result.Parameters, [](const ParameterLayout &Each) {
          return !Each.empty() && Each.front() == ByteKind::Opaque;
        }))
      Result.NotSkippable = "the layout of an argument is not known; give it a "
                            "function object in place of its lambda";
  }
  Result.ReachesRegions = anyOf(ManagedVariables, [&](const auto &Each) {
    return Entry.Owners.count(Each.Owner) != 0;
  });
  return Result;
}

} // namespace cuint
