#include "job/ControlServer.h"

#include "job/Job.h"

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

std::optional<Gear> gearFor(const std::string &Verb) {
  return Verb == "continue" ? std::optional(Gear::Running)
         : Verb == "pause"  ? std::optional(Gear::Paused)
         : Verb == "park"   ? std::optional(Gear::Parked)
                            : std::nullopt;
}

const char *nameOfGear(Gear Which) {
  constexpr std::array Names{"running", "paused", "parked"};
  return Names[static_cast<size_t>(Which)];
}

} // namespace

void ControlServer::open(const std::string &Where) {
  const std::lock_guard<std::mutex> Held(Lock);
  Directory = Where;
  Run = std::to_string(getpid()) + "-" +
        std::to_string(Clock::now().time_since_epoch().count());
  // They were meant for an earlier run.
  for (const RequestState State :
       {RequestState::Draft, RequestState::Request, RequestState::Answer})
    for (const RequestFile &Old : RequestFile::allIn(Directory, State))
      if (Old.isStale())
        Old.discard();
  if (Clerk->hasThread())
    Clerk->run([this] { serve(); });
}

void ControlServer::close(bool HasSaved, const std::string &Text) {
  const std::lock_guard<std::mutex> Held(Lock);
  IsClosed = true;
  for (const Errand &Each : std::exchange(Pending, {})) {
    const std::optional<Gear> Wanted = gearFor(Each.Verb);
    // A job can end within moments of going on.
    const bool IsDone =
        Wanted ? *Wanted == Gear::Running && !pendingStop() : HasSaved;
    Each.Place.answer(outcome(IsDone, Text));
  }
}

bool ControlServer::renewWatch() const {
  return Notices >= 0 &&
         (inotify_add_watch(Notices, Directory.c_str(), IN_MOVED_TO) >= 0 ||
          (errno != EBADF && errno != EINVAL));
}

void ControlServer::watchDirectory(bool Wanted) {
  // The program may have closed it, and got the number for a file of its own.
  if (!renewWatch())
    Notices = -1;
  if (Wanted && Notices < 0) {
    Notices = moveAboveStandardStreams(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    renewWatch();
  } else if (!Wanted && Notices >= 0) {
    ::close(std::exchange(Notices, -1));
  } else if (std::array<char, 4096> Events; Wanted) {
    [[maybe_unused]] const ssize_t Count =
        read(Notices, Events.data(), Events.size());
  }
}

void ControlServer::serve() {
  const Dashboard &Board = TheJob.dashboard();
  // CRIU cannot restore a watch on every file system.
  const auto MayWatch = [&] {
    return Board.Wanted != Gear::Parked && Board.Current != Gear::Parked;
  };
  for (bool MayHaveMail = true;;) {
    std::unique_lock<std::mutex> Held(Lock);
    watchDirectory(MayWatch());
    bool HasFailed = false;
    try {
      if (MayHaveMail && !IsClosed)
        takeRequests();
    } catch (const std::exception &Error) {
      warnOnce(std::string("cannot take cuint's requests for now: ") +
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
    if (TheJob.dashboard().Brake)
      TheJob.keeper().store().requireHold();
  } catch (const Failure &Error) {
    warnOnce(Error.what());
  }
  for (const RequestFile &Place :
       RequestFile::allIn(Directory, RequestState::Request)) {
    if (std::any_of(Pending.begin(), Pending.end(),
                    [&](const Errand &Each) { return Each.Place == Place; }))
      continue;
    const std::optional<ControlMessage> Request =
        Place.read(RequestState::Request, geteuid());
    // Without the hold, the request is another job's.
    if (!Request || !TheJob.keeper().store().hasHold())
      continue;
    if (const std::string Meant = Request->text("run");
        !Meant.empty() && Meant != Run) {
      Place.answer(outcome(false, "the job has ended, and been started again"));
      continue;
    }
    const Errand Asked{Place, Request->text("ask"), Clock::now(), Clock::now(),
                       TheJob.dashboard().Wanted};
    if (const std::optional<ControlMessage> Answer = begin(Asked))
      Place.answer(*Answer);
    else
      Pending.push_back(Asked);
  }
}

std::optional<ControlMessage> ControlServer::begin(const Errand &Asked) {
  Dashboard &Board = TheJob.dashboard();
  if (Asked.Verb == "status")
    return describeJob();
  if (const std::optional<Gear> Wanted = gearFor(Asked.Verb)) {
    if (Board.Current != *Wanted)
      Board.Remark.set("");
    Board.Wanted = *Wanted;
    wakeCoordinator();
  } else if (Asked.Verb == "stop") {
    requestStop(ToolRequest);
  } else if (Asked.Verb != "snapshot") {
    return outcome(false, "the job's runtime is too old for that request");
  } else if (Board.Wanted == Gear::Parked || Board.Current == Gear::Parked) {
    return outcome(false, "the job is parked; pause or continue it first");
  } else if (TheJob.keeper().isCatchingUp()) {
    return outcome(false, "the job has not caught up with its checkpoint yet");
  } else {
    TheJob.requestSnapshot();
  }
  return std::nullopt;
}

std::optional<ControlMessage> ControlServer::follow(Errand &Asked) {
  Dashboard &Board = TheJob.dashboard();
  const std::optional<Gear> Wanted = gearFor(Asked.Verb);
  if (!Wanted)
    return Asked.Verb == "snapshot" ? followSnapshot(Asked) : std::nullopt;
  const Gear Current = Board.Current;
  if (Current != *Wanted && Board.Wanted == *Wanted) {
    if (*Wanted == Gear::Running || Asked.Place.isIn(RequestState::Request))
      return std::nullopt;
    // The tool has been interrupted, and nobody would continue the job.
    Board.Wanted = Asked.GearBefore;
    wakeCoordinator();
  }
  const std::string Remark = Board.Remark.get();
  const std::string State = std::string("the job is ") + nameOfGear(Current);
  if (Current == *Wanted)
    return outcome(true, State + (Remark.empty() ? "" : "; " + Remark));
  return outcome(false, Remark.empty()
                            ? "a later request has overruled this one"
                            : Remark + "; " + State);
}

std::optional<ControlMessage> ControlServer::followSnapshot(Errand &Asked) {
  if (const SaveNews News = TheJob.lastSave(); News.Began >= Asked.Received)
    return outcome(News.IsDurable,
                   (News.IsDurable ? "" : "nothing was saved: ") + News.Text);
  if (TheJob.dashboard().Current == Gear::Parked)
    return outcome(false, "the job has been parked meanwhile");
  const std::string Reason = TheJob.whyNoSave(Clock::now() - Asked.Hopeful);
  if (TheJob.isSaveComing())
    Asked.Hopeful = Clock::now();
  else if (!Reason.empty())
    return outcome(false, "nothing was saved: " + Reason);
  return std::nullopt;
}

ControlMessage ControlServer::describeJob() {
  Keeper &Keep = TheJob.keeper();
  const JobStatus Now = TheJob.status();
  const Gear Current = TheJob.dashboard().Current;
  std::array<char, 256> Host{};
  gethostname(Host.data(), Host.size() - 1);
  ControlMessage Answer = outcome(true, "");
  Answer
      .add("state", pendingStop() ? "stopping"
                    : Current == Gear::Running && Keep.isCatchingUp()
                        ? "catching-up"
                        : nameOfGear(Current))
      .add("program", program_invocation_short_name)
      .add("host", Host.data())
      .add("pid", getpid())
      .add("run", Run)
      .add("ranks", Keep.rankCount())
      .add("launches", Now.Launches);
  if (const auto Time = Keep.forecast().predict(Arena::totalBytes()))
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
