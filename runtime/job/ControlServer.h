// Answers `cuint`, on a thread of its own.
#ifndef CUINT_JOB_CONTROLSERVER_H
#define CUINT_JOB_CONTROLSERVER_H

#include "job/JobStatus.h"
#include "store/ControlChannel.h"
#include "support/ThreadPool.h"

namespace cuint {

class Job;

class ControlServer {
public:
  explicit ControlServer(Job &Owner) : TheJob(Owner) {}

  /// Call it before the program starts, as with the crew.
  void start() { Clerk->start("cuint-desk"); }
  /// The process has claimed that directory.
  void open(const std::string &Where);
  /// The process is about to end. Any thread may call this.
  void close(bool HasSaved, const std::string &Text);

private:
  struct Errand {
    RequestFile Place;
    std::string Verb;
    Clock::time_point Received;
    /// When a save last seemed to be on its way.
    Clock::time_point Hopeful;
    Gear GearBefore;
  };

  [[noreturn]] void serve();
  void takeRequests();
  void watchDirectory(bool Wanted);
  /// Also makes sure that the descriptor is still the desk's.
  bool renewWatch() const;
  /// These give an answer if there is one yet.
  std::optional<ControlMessage> begin(const Errand &Asked);
  std::optional<ControlMessage> follow(Errand &Asked);
  std::optional<ControlMessage> followSnapshot(Errand &Asked);
  ControlMessage describeJob();

  Job &TheJob;
  /// Its thread outlives all else.
  Worker *Clerk = new Worker;
  std::mutex Lock;
  std::string Directory;
  /// Tells this run of the job from the next.
  std::string Run;
  std::vector<Errand> Pending;
  /// Tells of requests from this machine at once.
  int Notices = -1;
  Clock::time_point LastLook;
  bool IsClosed = false;
};

} // namespace cuint

#endif // CUINT_JOB_CONTROLSERVER_H
