// The program's modules, kernels and variables, as it registers them with
// CUDA, joined with the rewriter's records.
#ifndef CUINT_LAUNCH_KERNELREGISTRY_H
#define CUINT_LAUNCH_KERNELREGISTRY_H

#include "cuint/kernel.cuh"
#include "device/AddressSpace.h"
#include "launch/DeviceLinks.h"
#include "launch/Kernel.h"

#include "device/Arena.h"

#include <bitset>
#include <map>
#include <set>
#include <unordered_map>

namespace cuint {

class KernelRegistry {
public:
  using Module = void **;

  void addFunction(Module Owner, const void *Stub, const char *Symbol);
  void addHandle(const void *Handle, const void *Stub) {
    StubByHandle[Handle] = Stub;
  }
  void addVariable(Module Owner, const void *Shadow, const char *Symbol,
                   size_t Size);
  /// CUDA will put the variable's address at Shadow.
  void addManagedVariable(Module Owner, void **Shadow, const char *Symbol,
                          size_t Size);
  void addRecords(const void *GateShadow, const KernelRecord *Records,
                  unsigned Count);
  void addFrames(const void *GateShadow, const FrameRecord *Records,
                 unsigned Count, unsigned Compiler);
  DeviceLinks &links() { return Links; }

  /// Looks up the variables on the current device, which has that slot, and
  /// tells Addresses, unless nothing has been registered since the last time.
  /// True if it has looked.
  bool resolve(unsigned Slot, AddressSpace &Addresses);
  /// Has resolve() look again on a device that has been reset.
  void forgetDevice(unsigned Slot) { Resolved.reset(Slot); }

  /// Returns a variable's address, or 0 if there is none. Like the next three
  /// members, it needs resolve() first.
  uint64_t deviceAddress(unsigned Slot, const void *Shadow) const;
  std::shared_ptr<const Kernel> kernel(const void *Function);
  std::vector<CUdeviceptr> gatesOf(const Kernel &Code, unsigned Slot) const;
  /// Returns a kernel, other than the toolkit's, that passes Test; or null.
  std::shared_ptr<const Kernel>
  findOwn(const std::function<bool(const Kernel &)> &Test);

  bool hasKernels() const { return !Functions.empty(); }
  /// Returns a digest of all kernels that have a record, or are gated by hand.
  Digest codeDigest();

private:
  struct FunctionEntry {
    const char *Symbol = "an unregistered kernel";
    /// Files that instantiate one template may share its stub.
    std::set<Module> Owners;
  };
  struct VariableEntry {
    Module Owner;
    const void *Shadow;
    std::string Name;
    size_t Size;
  };
  struct NamedRecord {
    std::string Signature;
    const KernelRecord *Record;
    const FrameRecord *Frames = nullptr;
    unsigned Compiler = 0;
  };

  void resolveManaged(AddressSpace &Addresses) const;
  static void applyFrames(const std::vector<const NamedRecord *> &Records,
                          Kernel &Result);
  Kernel describe(const void *Stub);

  std::bitset<Arena::Slots> Resolved;
  DeviceLinks Links;
  std::unordered_map<const void *, FunctionEntry> Functions;
  std::unordered_map<const void *, const void *> StubByHandle;
  std::vector<VariableEntry> Variables;
  std::vector<VariableEntry> ManagedVariables;
  std::map<const void *, std::vector<NamedRecord>> RecordsByGate;
  std::array<std::unordered_map<const void *, uint64_t>, Arena::Slots>
      AddressByShadow;
  std::unordered_map<const void *, std::shared_ptr<const Kernel>> Described;
};

} // namespace cuint

#endif // CUINT_LAUNCH_KERNELREGISTRY_H
