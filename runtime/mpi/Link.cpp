#include "mpi/Link.h"

#include "support/Range.h"

#include <cstdlib>
#include <dlfcn.h>
#include <tuple>

namespace cuint {
namespace {

uintptr_t findSymbol(const char *Name) {
  return addressOf(dlsym(RTLD_DEFAULT, Name));
}

bool hasStandardInterface() {
  // Another interface gives a version of -1.
  int Major = 0, Minor = 0;
  const uintptr_t Ask = findSymbol("PMPI_Abi_get_version");
  return Ask != 0 &&
         reinterpret_cast<int (*)(int *, int *)>(pointerTo(Ask))(&Major,
                                                                 &Minor) == 0 &&
         Major == 1;
}

std::optional<MpiInterface> findInterface() {
  if (findSymbol("PMPI_Iallreduce") == 0)
    return std::nullopt;
  if (hasStandardInterface())
    return MpiInterface{0x101, 0x102, 0x258,          0x23, 0,
                        -1,    0,     sizeof(void *), 4096};
  if (const uintptr_t World = findSymbol("ompi_mpi_comm_world"))
    return MpiInterface{World,
                        findSymbol("ompi_mpi_comm_self"),
                        findSymbol("ompi_mpi_int64_t"),
                        findSymbol("ompi_mpi_op_max"),
                        0,
                        -1,
                        0,
                        sizeof(void *),
                        3};
  if (findSymbol("MPIR_Dup_fn") != 0)
    return MpiInterface{0x44000000, 0x44000001, 0x4c00083a,  0x58000001, 1,
                        -2,         2,          sizeof(int), 3};
  return std::nullopt;
}

// All are looked up at once: later, dlsym would wait for the program's dlopen,
// whose constructors may be waiting for the job. The PMPI names keep the
// runtime's calls out of the program's profiles.
struct Functions {
  uintptr_t CommRank = findSymbol("PMPI_Comm_rank");
  uintptr_t CommSize = findSymbol("PMPI_Comm_size");
  uintptr_t CommDup = findSymbol("PMPI_Comm_dup");
  uintptr_t CommFree = findSymbol("PMPI_Comm_free");
  uintptr_t CreateKeyval = findSymbol("PMPI_Comm_create_keyval");
  uintptr_t SetAttr = findSymbol("PMPI_Comm_set_attr");
  uintptr_t Iallreduce = findSymbol("PMPI_Iallreduce");
  uintptr_t Test = findSymbol("PMPI_Test");
};

const Functions &functions() {
  static const Functions Found;
  return Found;
}

} // namespace

const MpiInterface *mpiInterface() {
  static const std::optional<MpiInterface> Found = findInterface();
  return Found ? &*Found : nullptr;
}

void turnOffIpcInMpi() {
  if (findSymbol("PMPI_Init") == 0)
    return;
  // UCX finds out by itself. MPICH takes the threshold for an unsigned number.
  for (const auto &[Name, Value] :
       {std::pair{"OMPI_MCA_btl_smcuda_use_cuda_ipc", "0"},
        {"MPIR_CVAR_CH4_IPC_GPU_P2P_THRESHOLD", "-1"},
        {"MPIR_CVAR_CH4_IPC_MAP_REPEAT_ADDR", "0"},
        {"MPICH_GPU_IPC_ENABLED", "0"}})
    setenv(Name, Value, 1);
}

std::optional<uint64_t> launchersRank() {
  for (const char *Name :
       {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"})
    if (const char *Value = std::getenv(Name); Value && findInterface())
      return std::strtoull(Value, nullptr, 10);
  return std::nullopt;
}

std::pair<int, int> placeIn(uintptr_t Communicator) {
  const auto Ask = [&](uintptr_t Function) {
    int Answer = 0;
    reinterpret_cast<int (*)(uintptr_t, int *)>(pointerTo(Function))(
        Communicator, &Answer);
    return Answer;
  };
  return {Ask(functions().CommRank), Ask(functions().CommSize)};
}

template <typename... Words>
int MpiLink::call(uintptr_t Function, Words... Values) {
  const std::lock_guard<std::recursive_mutex> Held(InUse);
  return reinterpret_cast<int (*)(Words...)>(pointerTo(Function))(Values...);
}

MpiLink::MpiLink() : Mpi(*mpiInterface()) {
  std::tie(Rank, Size) = placeIn(Mpi.World);
}

// MPI's own waits spin, and would take a core from the program.
bool MpiLink::complete(uintptr_t Request, const Persists &KeepWaiting) {
  for (int Tries = 1, IsDone = 0;; Tries = std::min(Tries + 1, 20)) {
    if (call(functions().Test, &Request, &IsDone, Mpi.IgnoredStatus) == 0 &&
        IsDone != 0)
      return true;
    if (KeepWaiting && !KeepWaiting())
      return false;
    std::this_thread::sleep_for(std::chrono::microseconds(50 * Tries));
  }
}

void MpiLink::connect() { call(functions().CommDup, Mpi.World, &Own); }

bool MpiLink::agree(std::vector<int64_t> &Values, const Persists &KeepWaiting) {
  Sent = Received = Values;
  uintptr_t Request = 0;
  call(functions().Iallreduce, Sent.data(), Received.data(),
       static_cast<int>(Sent.size()), Mpi.Int64, Mpi.Max, Own, &Request);
  if (!complete(Request, KeepWaiting))
    return false;
  Values = Received;
  return true;
}

// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF.
void MpiLink::beforeFinalize(std::function<void()> Leave) {
  OnFinalize = std::move(Leave);
  using Copier = int(uintptr_t, int, void *, void *, void *, int *);
  Copier *const Copy = [](uintptr_t, int, void *, void *, void *, int *Keeps) {
    return *Keeps = 0;
  };
  using Deleter = int(uintptr_t, int, void *, void *);
  Deleter *const Delete = [](uintptr_t, int, void *Self, void *) {
    static_cast<MpiLink *>(Self)->OnFinalize();
    return 0;
  };
  int Key = 0;
  call(functions().CreateKeyval, Copy, Delete, &Key, uintptr_t{0});
  call(functions().SetAttr, Mpi.Self, Key, this);
}

void MpiLink::disconnect() { call(functions().CommFree, &Own); }

} // namespace cuint
