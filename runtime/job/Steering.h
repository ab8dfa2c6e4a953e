// Passes another thread's question to the one that supervises a redo's launch,
// which has the job's lock for as long as that lasts.
#ifndef CUINT_JOB_STEERING_H
#define CUINT_JOB_STEERING_H

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <thread>

namespace cuint {

enum class Steer : uint8_t { Nothing, Report, Cancel };

inline constexpr const char *KernelCancelled =
    "a kernel has been cancelled, which a rerun could not repeat";

/// Of the launches that are running; zero if there is none.
struct BlockCount {
  uint64_t Started = 0;
  uint64_t Total = 0;
};

class Steering {
public:
  /// None if Supervising ends before an answer comes.
  std::optional<BlockCount> ask(Steer Question,
                                const std::atomic<bool> &Supervising) {
    const std::lock_guard<std::mutex> Turn(Asking);
    Wanted = Question;
    // A save or a pause may come first.
    for (unsigned Tries = 0; Wanted != Steer::Nothing && Supervising; ++Tries)
      Tries < 10000 ? std::this_thread::yield()
                    : std::this_thread::sleep_for(std::chrono::milliseconds(1));
    const std::lock_guard<std::mutex> Held(Answering);
    return Wanted.exchange(Steer::Nothing) == Steer::Nothing
               ? std::optional(Answer)
               : std::nullopt;
  }

  template <typename Callable> void serve(Callable Respond) {
    if (Wanted == Steer::Nothing)
      return;
    const std::lock_guard<std::mutex> Held(Answering);
    if (const Steer Question = Wanted; Question != Steer::Nothing) {
      Answer = Respond(Question);
      Wanted = Steer::Nothing;
    }
  }

private:
  std::mutex Asking;
  std::mutex Answering;
  std::atomic<Steer> Wanted{Steer::Nothing};
  BlockCount Answer;
};

} // namespace cuint

#endif // CUINT_JOB_STEERING_H
