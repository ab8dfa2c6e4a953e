#include "JobFixture.h"

#include "../../stand-in/Machine.h"
#include "cuda/Real.h"
#include "job/Calls.h"

#include <cuint/kernel.cuh>
#include <filesystem>

namespace cuint {
namespace {

constexpr const char *KernelName = "add";
constexpr KernelRecord Record{KernelName, KernelName, "add.cu", 1,
                              nullptr,    0,          "8p,4d",  1};
void *Module = nullptr;
Gate HostGate;
std::atomic<bool> HoldsLaunch{false};

} // namespace

JobFixture::JobFixture() {
  std::string Folder = testing::TempDir() + "job-XXXXXX";
  Settings.Directory = mkdtemp(Folder.data());
  Settings.Interval.reset();
  // Every launch is supervised.
  Settings.Latency = {};

  const auto Bind = [](dim3, dim3, void **Values) {
    return [Target = *static_cast<unsigned **>(Values[0]),
            Step = *static_cast<unsigned *>(Values[1])] {
      Gate Armed{};
      std::memcpy(&Armed, &cuint_stand_in::currentDevice()->Gate, sizeof Armed);
      for (unsigned Block = 0; Block < Blocks; ++Block) {
        if (Block == HeldAfter && HoldsLaunch.exchange(false))
          while (*Armed.StopFlag == 0)
            std::this_thread::yield();
        if (Armed.DoneMask && Armed.DoneMask[Block] + *Armed.StopFlag > 0)
          continue;
        if (Armed.DoneMask)
          Armed.DoneMask[Block] = BlockDone;
        *Target += Step;
        ++BlocksRun;
      }
    };
  };
  cuint_stand_in::Machine::get().kernels()[KernelName] = {{8, 4}, Bind};
  real::__cudaRegisterFunction(&Module, KernelName, nullptr, KernelName, 0,
                               nullptr, nullptr, nullptr, nullptr, nullptr);
  real::__cudaRegisterVar(&Module, reinterpret_cast<char *>(&HostGate), nullptr,
                          "cuint_gate", 0, sizeof HostGate, 1, 0);
}

JobFixture::~JobFixture() {
  withdrawOwnStop();
  if (TheJob)
    run().Writer.await();
  TheJob.reset();
  std::error_code Ignored;
  std::filesystem::remove_all(Settings.Directory, Ignored);
}

void JobFixture::startAttempt() {
  real::cudaDeviceSynchronize();
  TheJob.reset();
  TheJob = std::make_unique<Job>(Settings, false);
  BlocksRun = 0;
  call([&]() CUINT_LOCKED {
    run().Kernels.addFunction(&Module, KernelName, KernelName);
    run().Kernels.addVariable(&Module, &HostGate, "cuint_gate", sizeof(Gate));
    run().Kernels.addRecords(&HostGate, &Record, 1);
    TheJob->allocator().allocate(reinterpret_cast<void **>(&Counter),
                                 sizeof *Counter, nullptr, nullptr,
                                 [] { return cudaErrorUnknown; });
  });
}

void JobFixture::add(unsigned Step, bool IsHeld) {
  std::array<void *, 2> Values{static_cast<void *>(&Counter), &Step};
  const auto Start = [&] {
    HoldsLaunch = IsHeld;
    return real::cudaLaunchKernel(KernelName, Blocks, 1, Values.data(), 0,
                                  cudaStreamLegacy);
  };
  const LaunchCall Request{
      {Blocks, 1, 0}, KernelName, Values.data(), cudaStreamLegacy,
      nullptr,        0,          Start};
  EXPECT_EQ(
      call([&]() CUINT_LOCKED { return launch(*TheJob, Request, nullptr); }),
      cudaSuccess);
}

unsigned JobFixture::download() {
  unsigned Value = 0;
  const Transfer Shape{{&Value}, {Counter}, sizeof Value, 1, 1, {}};
  call([&]() CUINT_LOCKED {
    transfer(*TheJob, Shape, Timing::Now, cudaStreamLegacy, [&] {
      return real::cudaMemcpy(&Value, Counter, sizeof Value, cudaMemcpyDefault);
    });
  });
  return Value;
}

void JobFixture::endReplay() {
  call([&]() CUINT_LOCKED { TheJob->endReplay("the test says so"); });
}

void JobFixture::snapshot() {
  for (run().Timing.request(); run().Timing.isRequested();)
    TheJob->coordinator().turn();
  run().Writer.await();
}

std::future<void> JobFixture::snapshotWhen(std::function<bool()> IsReady) {
  return std::async(std::launch::async, [this, IsReady = std::move(IsReady)] {
    while (!IsReady())
      std::this_thread::yield();
    snapshot();
  });
}

Checkpoint JobFixture::newest() {
  const Store &Generations = run().Directory.store();
  return decodeCheckpoint(Generations.load(Generations.numbers().at(0)));
}

} // namespace cuint
