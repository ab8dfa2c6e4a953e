#include "control/Registry.h"

#include "control/SymbolName.h"
#include "support/Driver.h"
#include "support/Text.h"

#include <algorithm>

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

std::string obstacleIn(const KernelRecord &Record) {
  if (Record.LeftAloneBecause)
    return Record.LeftAloneBecause;
  if ((Record.UseBits & UsesStaticLocal) != 0)
    return "it uses a static local variable, which checkpoints do not hold";
  if ((Record.UseBits & UsesDeviceHeap) != 0)
    return "it uses the device heap, which checkpoints do not hold";
  if ((Record.UseBits & UsesTextures) != 0)
    return "it uses a texture or surface, which checkpoints do not hold";
  return "";
}

/// There are several records when files share a name; believe the worst.
void applyRecords(const std::vector<const KernelRecord *> &Records,
                  Kernel &Result) {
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
    if (Result.Obstacle.empty())
      Result.Obstacle = obstacleIn(*Record);
  }
  for (const uint64_t Hash : Hashes)
    Result.CodeHash += Hash;

  const std::vector<ParameterLayout> Recorded =
      parseLayouts(First.ParameterLayouts);
  if (Recorded.size() != Result.Parameters.size()) {
    if (Result.Obstacle.empty())
      Result.Obstacle = "CUDA and the rewriter disagree on its parameters";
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
  Stale = true;
}

void Registry::addHandle(const void *Handle, const void *Stub) {
  StubByHandle[Handle] = Stub;
}

void Registry::addVariable(Module Owner, const void *Shadow, const char *Symbol,
                           size_t Size) {
  Variables.push_back({Owner, Shadow, signatureOf(Symbol), Size});
  Stale = true;
}

void Registry::addManagedVariable(Module Owner) {
  WithManagedVariables.insert(Owner);
  Stale = true;
}

void Registry::addRecords(const void *GateShadow, const KernelRecord *Records,
                          unsigned Count) {
  for (unsigned Index = 0; Index < Count; ++Index)
    RecordsByGate[GateShadow].push_back(
        {signatureOf(Records[Index].SymbolName), &Records[Index]});
  Stale = true;
}

void Registry::resolve(AddressSpace &Addresses) {
  if (!Stale)
    return;
  Described.clear();
  AddressByShadow.clear();
  std::vector<Variable> Found;
  runAside([&] {
    for (const VariableEntry &Entry : Variables) {
      // This fails for a variable that the device linker dropped.
      void *Address = nullptr;
      if (cudaGetSymbolAddress(&Address, Entry.Shadow) != cudaSuccess ||
          !AddressByShadow.emplace(Entry.Shadow, addressOf(Address)).second)
        continue;
      // A gate's bytes are not the program's state, but its address shows
      // whether its module has moved.
      Found.push_back(
          {Entry.Name,
           {addressOf(Address), Entry.Name == GateName ? 0 : Entry.Size}});
    }
  });
  Addresses.setVariables(std::move(Found));
  Stale = false;
}

uint64_t Registry::deviceAddress(const void *Shadow) const {
  const auto Found = AddressByShadow.find(Shadow);
  return Found == AddressByShadow.end() ? 0 : Found->second;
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
  if (!Entry.Owners.empty())
    Result.Parameters = askForParameters(Stub);

  std::vector<const KernelRecord *> Exact;
  // Compilers may spell a template's dependent parameter types differently.
  std::vector<const KernelRecord *> SameInstance;
  for (const VariableEntry &Gate : Variables) {
    if (Gate.Name != GateName || Entry.Owners.count(Gate.Owner) == 0)
      continue;
    if (const uint64_t Address = deviceAddress(Gate.Shadow))
      Result.Gates.push_back(Address);
    for (const NamedRecord &Candidate : RecordsByGate[Gate.Shadow]) {
      if (Candidate.Signature == Signature)
        Exact.push_back(Candidate.Record);
      else if (Instance.back() == '>' &&
               instanceOf(Candidate.Signature) == Instance)
        SameInstance.push_back(Candidate.Record);
    }
  }

  if (Exact.empty() && SameInstance.empty()) {
    const std::string Name = templateOf(Signature);
    Result.FromToolkit = startsWithAny(Name, {"cub::", "thrust::", "cuda::"});
    // The toolkit's namespaces name the architectures of the build.
    Result.Name = Result.FromToolkit ? Name.substr(Name.rfind(':') + 1) : Name;
    Result.MayWait = !Result.FromToolkit;
    Result.Obstacle = "cuda-interruptify has not seen its source";
    return Result;
  }
  applyRecords(Exact.empty() ? SameInstance : Exact, Result);
  if (!Result.Obstacle.empty())
    return Result;
  if (Result.Gates.empty())
    Result.Obstacle = "its gate was not found on the GPU";
  if (std::any_of(Entry.Owners.begin(), Entry.Owners.end(), [&](Module Owner) {
        return WithManagedVariables.count(Owner) != 0;
      }))
    Result.Obstacle =
        "its module has a __managed__ variable, which checkpoints do not hold";
  return Result;
}

} // namespace cuint
