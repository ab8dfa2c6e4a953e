// Turns `cuint`'s files into requests, and answers them from the status board.
// Its thread never calls CUDA or takes the job's mutex.
#ifndef CUINT_JOB_CONTROLSERVER_H
#define CUINT_JOB_CONTROLSERVER_H

#include "job/StatusBoard.h"
#include "mpi/RankGroup.h"
#include "store/ControlChannel.h"
#include "support/ThreadPool.h"

namespace cuint {

class ControlServer {
public:
  ControlServer(Session &Owner, const RankGroup &Ranks, StatusBoard &Shared)
      : Run(Owner), Group(Ranks), Board(Shared) {}

  /// Starts the thread, which must come before the program's own.
  void start() { Thread->start("cuint-control"); }
  /// Begins to serve the directory, which the process has claimed. A restored
  /// process
  /// begins again.
  void open();
  /// Answers all requests, since the process is about to end. Any thread may
  /// call this.
  void close(bool HasSaved, const std::string &Text);

private:
  struct Request {
    RequestFile Place;
    std::string Verb;
    Clock::time_point Received;
    /// When a save last seemed to be on its way.
    Clock::time_point Hopeful;
    RunState WantedBefore;
  };

  [[noreturn]] void serve();
  void takeRequests();
  void watchDirectory(bool Wanted);
  /// Returns false if the descriptor is no longer the server's.
  bool renewWatch() const;
  /// These three return the answer if there is one yet.
  std::optional<ControlMessage> begin(const Request &Asked);
  std::optional<ControlMessage> follow(Request &Asked);
  std::optional<ControlMessage> followSnapshot(Request &Asked);
  ControlMessage describeJob();

  Session &Run;
  const RankGroup &Group;
  StatusBoard &Board;
  /// It is never destroyed, since its thread outlives all else.
  Worker *Thread = new Worker;
  std::mutex Lock;
  std::string Directory;
  /// Tells this run of the job from the next.
  std::string RunId;
  std::vector<Request> Pending;
  /// An inotify descriptor, which tells of requests from this machine at once.
  int Notices = -1;
  Clock::time_point LastLook;
  bool IsClosed = false;
};

} // namespace cuint

#endif // CUINT_JOB_CONTROLSERVER_H
