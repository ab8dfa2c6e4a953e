#include "job/ControlServer.h"

#include "host/LastingDescriptors.h"
#include "host/StopRequest.h"
#include "process/Identity.h"
#include "support/Algorithms.h"
#include "support/Holding.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

namespace cuint {
namespace {

ControlMessage outcome(bool IsDone, const std::string &Text) {
  return ControlMessage().add("done", IsDone ? 1 : 0).add("text", Text);
}

std::optional<RunState> stateFor(const std::string &Verb) {
  return Verb == "continue" ? std::optional(RunState::Running)
         : Verb == "pause"  ? std::optional(RunState::Paused)
         : Verb == "park"   ? std::optional(RunState::Parked)
                            : std::nullopt;
}

} // namespace

void ControlServer::open() {
  const std::lock_guard<std::mutex> Held(Lock);
  Directory = Run.Directory.path();
  Pending.clear();
  RunId = std::to_string(trueProcessId()) + "-" +
          std::to_string(Clock::now().time_since_epoch().count());
  // These were meant for an earlier run.
  for (const RequestState State :
       {RequestState::Draft, RequestState::Request, RequestState::Answer})
    for (const RequestFile &Old : RequestFile::allIn(Directory, State))
      if (Old.isStale())
        Old.discard();
  if (Thread->hasThread() && !Thread->isBusy())
    Thread->run([this] { serve(); });
}

void ControlServer::close(bool HasSaved, const std::string &Text) {
  const std::lock_guard<std::mutex> Held(Lock);
  IsClosed = true;
  for (const Request &Each : std::exchange(Pending, {})) {
    const std::optional<RunState> Wanted = stateFor(Each.Verb);
    // A job can end within moments of going on.
    const bool IsDone =
        Wanted ? *Wanted == RunState::Running && !pendingStop() : HasSaved;
    Each.Place.answer(outcome(IsDone, Text));
  }
}

bool ControlServer::renewWatch() const {
  return Notices >= 0 &&
         (inotify_add_watch(Notices, Directory.c_str(), IN_MOVED_TO) >= 0 ||
          (errno != EBADF && errno != EINVAL));
}

void ControlServer::watchDirectory(bool Wanted) {
  // In a restored process it is a placeholder.
  if (Notices >= 0 && !renewWatch())
    closeLasting(std::exchange(Notices, -1));
  if (Wanted && Notices < 0) {
    Notices = makeLasting(
        moveAboveStandardStreams(inotify_init1(IN_CLOEXEC | IN_NONBLOCK)));
    renewWatch();
  } else if (!Wanted && Notices >= 0) {
    closeLasting(std::exchange(Notices, -1));
  } else if (std::array<char, 4096> Events; Wanted) {
    [[maybe_unused]] const ssize_t Count =
        read(Notices, Events.data(), Events.size());
  }
}

void ControlServer::serve() {
  // CRIU cannot restore a watch on every file system.
  const auto MayWatch = [&] {
    return Board.Wanted != RunState::Parked &&
           Run.State.settled() != RunState::Parked;
  };
  for (bool MayHaveMail = true;;) {
    std::unique_lock<std::mutex> Held(Lock);
    watchDirectory(MayWatch());
    bool HasFailed = false;
    try {
      if (MayHaveMail && !IsClosed)
        takeRequests();
    } catch (const std::exception &Error) {
      warn(std::string("cannot take cuint's requests for now: ") +
           Error.what());
      HasFailed = true;
    }
    if (!MayWatch())
      watchDirectory(false);
    for (auto Each = Pending.begin(); Each != Pending.end();) {
      const std::optional<ControlMessage> Answer = follow(*Each);
      if (Answer)
        Each->Place.answer(*Answer);
      Each = Answer ? Pending.erase(Each) : Each + 1;
    }
    // Only a look finds the requests from other machines.
    const Duration Gap =
        std::chrono::milliseconds(Notices < 0 || HasFailed ? 200 : 1000);
    const int Milliseconds =
        Pending.empty() ? static_cast<int>(Gap.count() / 1000000) : 2;
    Held.unlock();
    const Holdable Scope;
    pollfd Watch{Notices, POLLIN, 0};
    MayHaveMail =
        poll(&Watch, 1, Milliseconds) != 0 || Clock::now() - LastLook >= Gap;
    if (MayHaveMail)
      LastLook = Clock::now();
  }
}

void ControlServer::takeRequests() {
  // A paused job makes no save, which would take a lock that has been removed.
  try {
    if (Run.State.settled() != RunState::Running)
      Run.Directory.store().directory().requireLock();
  } catch (const Failure &Error) {
    warn(Error.what());
  }
  for (const RequestFile &Place :
       RequestFile::allIn(Directory, RequestState::Request)) {
    if (anyOf(Pending, [&](auto &Each) { return Each.Place == Place; }))
      continue;
    const std::optional<ControlMessage> Message =
        Place.read(RequestState::Request, geteuid());
    // Without the lock, the request is another job's.
    if (!Message || !Run.Directory.store().directory().isLocked())
      continue;
    if (const std::string Meant = Message->text("run");
        !Meant.empty() && Meant != RunId) {
      Place.answer(outcome(false, "the job has ended, and been started again"));
      continue;
    }
    const Request Asked{Place, Message->text("ask"), Clock::now(), Clock::now(),
                        Board.Wanted};
    if (const std::optional<ControlMessage> Answer = begin(Asked))
      Place.answer(*Answer);
    else
      Pending.push_back(Asked);
  }
}

std::optional<ControlMessage> ControlServer::begin(const Request &Asked) {
  if (Asked.Verb == "status")
    return describeJob();
  if (const std::optional<RunState> Wanted = stateFor(Asked.Verb)) {
    if (Run.State.settled() != *Wanted)
      Board.Remark.set("");
    Board.Wanted = *Wanted;
    CoordinatorAlarm.wakeAll();
  } else if (Asked.Verb == "stop") {
    requestStop(ToolRequest);
  } else if (Asked.Verb != "snapshot") {
    return outcome(false, "the job's runtime is too old for that request");
  } else if (Board.Wanted == RunState::Parked ||
             Run.State.settled() == RunState::Parked) {
    return outcome(false, "the job is parked; pause or continue it first");
  } else if (Run.State.phase() == Phase::CatchingUp) {
    return outcome(false, "the job has not caught up with its checkpoint yet");
  } else {
    Run.Timing.request();
    CoordinatorAlarm.wakeAll();
  }
  return std::nullopt;
}

std::optional<ControlMessage> ControlServer::follow(Request &Asked) {
  const std::optional<RunState> Wanted = stateFor(Asked.Verb);
  if (!Wanted)
    return Asked.Verb == "snapshot" ? followSnapshot(Asked) : std::nullopt;
  const RunState Current = Run.State.settled();
  if (Current != *Wanted && Board.Wanted == *Wanted) {
    if (*Wanted == RunState::Running || Asked.Place.isIn(RequestState::Request))
      return std::nullopt;
    // The tool has been interrupted, and nobody would continue the job.
    Board.Wanted = Asked.WantedBefore;
    CoordinatorAlarm.wakeAll();
  }
  const std::string Remark = Board.Remark.get();
  const std::string State = std::string("the job is ") + nameOf(Current);
  if (Current == *Wanted)
    return outcome(true, State + (Remark.empty() ? "" : "; " + Remark));
  return outcome(false, Remark.empty()
                            ? "a later request has overruled this one"
                            : Remark + "; " + State);
}

std::optional<ControlMessage> ControlServer::followSnapshot(Request &Asked) {
  if (const SaveResult News = Group.lastResult(); News.Began >= Asked.Received)
    return outcome(News.IsDurable,
                   (News.IsDurable ? "" : "nothing was saved: ") + News.Text);
  if (Run.State.settled() == RunState::Parked)
    return outcome(false, "the job has been parked meanwhile");
  const SaveOutlook Outlook = Board.Outlook.get();
  if (Outlook.IsComing || Run.State.run() != Run.State.settled())
    Asked.Hopeful = Clock::now();
  else if (Clock::now() - Asked.Hopeful >=
           std::max<Duration>(Outlook.Patience, std::chrono::seconds(1)))
    return outcome(false, "nothing was saved: " + Outlook.Reason);
  return std::nullopt;
}

ControlMessage ControlServer::describeJob() {
  // A job that is paused has published its status, and one that is too busy to
  // do so has an earlier one.
  Board.WantsStatus = Run.State.settled() == RunState::Running;
  CoordinatorAlarm.wakeAll();
  for (const Clock::time_point Deadline =
           Clock::now() + std::chrono::milliseconds(200);
       Board.WantsStatus && Clock::now() < Deadline;)
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  const JobStatus Now = Board.Status.get();
  const RunState Current = Run.State.settled();
  std::array<char, 256> Host{};
  gethostname(Host.data(), Host.size() - 1);
  const SaveResult Last = Group.lastResult();
  std::string Loss = Board.WhyNotKept.get();
  if (Loss.empty() && !Last.IsDurable)
    Loss = "its last save has failed: " + Last.Text;
  ControlMessage Answer = outcome(true, "");
  Answer
      .add("state", pendingStop() ? "stopping"
                    : Current == RunState::Running &&
                            Run.State.phase() == Phase::CatchingUp
                        ? "catching-up"
                        : nameOf(Current))
      .add("program", program_invocation_short_name)
      .add("host", Host.data())
      .add("pid", trueProcessId())
      .add("run", RunId)
      .add("ranks", Run.Directory.rankCount())
      .add("launches", Now.Launches)
      .add("keeps", Loss.empty() ? 1 : 0)
      .add("loss", Loss);
  if (const auto Time = Run.Writer.forecast().predict(Arena::totalBytes()))
    Answer.add("stop", Time->count());
  for (const LaunchStatus &Launch : Now.Running) {
    Answer.add("kernel", Launch.Kernel)
        .add("site", Launch.Site)
        .add("blocks", Launch.Blocks)
        .add("started", Launch.Started);
    if (Launch.Left)
      Answer.add("left", Launch.Left->count());
  }
  return Answer;
}

} // namespace cuint
