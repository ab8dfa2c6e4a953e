#include "control/Registry.h"

#include "control/SymbolName.h"
#include "support/Driver.h"
#include "support/Text.h"

#include <algorithm>
#include <utility>

namespace cuint {
namespace {

constexpr std::string_view GateName = "cuint_gate";

/// The parameters' sizes as the driver sees them, with nothing known of their
/// contents.
std::vector<ParameterLayout> askForParameters(const void *Stub) {
  std::vector<ParameterLayout> Parameters;
  runAside([&] {
    size_t Offset = 0;
    size_t Size = 0;
    while (cudaFuncGetParamInfo(Stub, Parameters.size(), &Offset, &Size) ==
           cudaSuccess)
      Parameters.emplace_back(Size, ByteKind::Opaque);
  });
  return Parameters;
}

/// What the kernel can change that checkpoints do not hold.
std::string hiddenStateOf(const KernelRecord &Record) {
  if ((Record.UseBits & UsesStaticLocal) != 0)
    return "it uses a static local variable, which checkpoints do not hold";
  if ((Record.UseBits & UsesDeviceHeap) != 0)
    return "it uses the device heap, which checkpoints do not hold";
  if (Record.LeftAloneBecause && (Record.UseBits & UsesOnlyKnownCode) == 0)
    return "it runs code, or stores addresses of code, that cuda-interruptify "
           "cannot follow";
  return "";
}

/// The toolkit's namespaces name the architectures of the build.
uint64_t digestOfInstance(std::string Name) {
  for (size_t At = 0; (At = Name.find("_SM_", At)) != std::string::npos;)
    Name.erase(At, Name.find(':', At) - At);
  return digestOf(Name).Low;
}

/// There are several records when files share a name; believe the worst.
void applyRecords(const std::vector<const KernelRecord *> &Records,
                  bool OldRules, Kernel &Result) {
  const KernelRecord &First = *Records.front();
  Result.HasRecord = true;
  Result.Name = First.SourceName;
  Result.Site =
      First.SourceFile + std::string(":") + std::to_string(First.SourceLine);
  Result.MayWait = false;
  bool SameLayouts = true;
  std::set<uint64_t> Hashes;
  for (const KernelRecord *Record : Records) {
    Result.MayWait |= Record->LeftAloneBecause != nullptr;
    Result.Uses |= Record->UseBits;
    Hashes.insert(Record->CodeHash);
    SameLayouts &=
        std::string_view(Record->ParameterLayouts) == First.ParameterLayouts;
    if (Result.NotSkippable.empty())
      Result.NotSkippable = hiddenStateOf(*Record);
    if (Result.Obstacle.empty())
      Result.Obstacle = Record->LeftAloneBecause ? Record->LeftAloneBecause
                                                 : Result.NotSkippable;
  }
  for (const uint64_t Hash : Hashes)
    Result.CodeHash += Hash;
  Result.Identity = Result.CodeHash;

  const std::vector<ParameterLayout> Recorded =
      parseLayouts(First.ParameterLayouts, OldRules && First.SourceLine != 0);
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

void Registry::addFunction(Module Owner, const void *Stub, const char *Symbol) {
  Functions[Stub].Symbol = Symbol;
  Functions[Stub].Owners.insert(Owner);
  Resolved.reset();
}

void Registry::addHandle(const void *Handle, const void *Stub) {
  StubByHandle[Handle] = Stub;
}

void Registry::addVariable(Module Owner, const void *Shadow, const char *Symbol,
                           size_t Size) {
  Variables.push_back({Owner, Shadow, signatureOf(Symbol), Size});
  Resolved.reset();
}

void Registry::addManagedVariable(Module Owner) {
  WithManagedVariables.insert(Owner);
  Resolved.reset();
}

void Registry::addRecords(const void *GateShadow, const KernelRecord *Records,
                          unsigned Count) {
  for (unsigned Index = 0; Index < Count; ++Index)
    RecordsByGate[GateShadow].push_back(
        {signatureOf(Records[Index].SymbolName), &Records[Index]});
  Resolved.reset();
}

bool Registry::resolve(unsigned Slot, AddressSpace &Addresses) {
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
  Resolved.set(Slot);
  return true;
}

uint64_t Registry::deviceAddress(unsigned Slot, const void *Shadow) const {
  const auto Found = AddressByShadow[Slot].find(Shadow);
  return Found == AddressByShadow[Slot].end() ? 0 : Found->second;
}

std::vector<CUdeviceptr> Registry::gatesOf(const Kernel &Code,
                                           unsigned Slot) const {
  std::vector<CUdeviceptr> Gates;
  for (const void *Shadow : Code.Gates)
    if (const uint64_t Address = deviceAddress(Slot, Shadow))
      Gates.push_back(Address);
  if (Gates.empty())
    throw Failure("its gate was not found on the GPU");
  return Gates;
}

const Kernel &Registry::kernel(const void *Function) {
  if (const auto Handle = StubByHandle.find(Function);
      Handle != StubByHandle.end())
    Function = Handle->second;
  auto Found = Described.find(Function);
  if (Found == Described.end())
    Found = Described.emplace(Function, describe(Function)).first;
  return Found->second;
}

Kernel Registry::describe(const void *Stub) {
  const FunctionEntry &Entry = Functions[Stub];
  const std::string Signature = signatureOf(Entry.Symbol);
  const std::string Instance = instanceOf(Signature);
  Kernel Result;
  Result.Stub = Stub;
  if (!Entry.Owners.empty())
    Result.Parameters = askForParameters(Stub);

  std::vector<const KernelRecord *> Exact;
  // Compilers may spell a template's dependent parameter types differently.
  std::vector<const KernelRecord *> SameInstance;
  for (const VariableEntry &Gate : Variables) {
    if (Gate.Name != GateName || Entry.Owners.count(Gate.Owner) == 0)
      continue;
    Result.Gates.push_back(Gate.Shadow);
    for (const NamedRecord &Candidate : RecordsByGate[Gate.Shadow]) {
      if (Candidate.Signature == Signature)
        Exact.push_back(Candidate.Record);
      else if (Instance.back() == '>' &&
               instanceOf(Candidate.Signature) == Instance)
        SameInstance.push_back(Candidate.Record);
    }
  }

  const std::vector<const KernelRecord *> &Records =
      Exact.empty() ? SameInstance : Exact;
  if (Records.empty())
    Result.Obstacle = Result.NotSkippable =
        "cuda-interruptify has not seen its source";
  else
    applyRecords(Records, OldRules, Result);
  if (Records.empty() || Records.front()->SourceLine == 0) {
    const std::string Name = templateOf(Signature);
    Result.HasRecord = false;
    Result.FromToolkit = startsWithAny(Name, {"cub::", "thrust::", "cuda::"});
    // The toolkit's namespaces name the architectures of the build.
    Result.Name = Result.FromToolkit ? Name.substr(Name.rfind(':') + 1) : Name;
    Result.MayWait = !Result.FromToolkit;
    Result.Identity =
        std::exchange(Result.CodeHash, 0) + digestOfInstance(Instance);
    // A redo can tell the noise in them from input, by what the kernel leaves
    // in memory.
    if (Result.NotSkippable.empty() &&
        std::any_of(Result.Parameters.begin(), Result.Parameters.end(),
                    [](const ParameterLayout &Each) {
                      return !Each.empty() && Each.front() == ByteKind::Opaque;
                    }))
      Result.NotSkippable = "the layout of an argument is not known; give it a "
                            "function object in place of its lambda";
  }
  if (!Result.Obstacle.empty())
    return Result;
  if (std::any_of(Entry.Owners.begin(), Entry.Owners.end(), [&](Module Owner) {
        return WithManagedVariables.count(Owner) != 0;
      }))
    Result.Obstacle =
        "its module has a __managed__ variable, which checkpoints do not hold";
  return Result;
}

} // namespace cuint
