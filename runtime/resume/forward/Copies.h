// Copies and fills of a replayable program: journaled in one run, and answered
// from the journal in the next. All of these throw Failure if replay has to
// end.
#ifndef CUINT_RESUME_FORWARD_COPIES_H
#define CUINT_RESUME_FORWARD_COPIES_H

#include "resume/common/Session.h"
#include "resume/forward/DeviceSnapshot.h"
#include "resume/forward/Player.h"
#include "resume/forward/Recorder.h"

namespace cuint {

/// What a fast-forward keeps for each GPU.
struct ForwardDevice {
  DeviceSnapshot Memory;
  DownloadShadows Shadows{};
};

/// Decides how to journal a copy that is about to be made. A large download may
/// wait on the GPU only if MayHold.
void planCopy(Session &Run, Recorder &Record, Call &Next,
              bool MayHold) CUINT_LOCKED;
/// Journals a copy that has been made and counted. A large upload is left to
/// the rerun only if MayLeave. The job's mutex may be released meanwhile.
void recordCopy(Session &Run, Recorder &Record,
                PerDevice<ForwardDevice> &Devices, const Call &Made,
                bool MayLeave) CUINT_LOCKED;

/// Counts a copy of a rerun, and answers or checks it. WasRun: it has not been
/// skipped. Throws Refusal if the recorded run had another.
void replayCopy(Session &Run, Player &Play, Call &Made,
                bool WasRun) CUINT_LOCKED;
/// Looks for pointers in the uploads that callbacks had held back. A kernel
/// after the checkpoint may follow one.
void examineHeldUploads(Session &Run, Player &Play) CUINT_LOCKED;
/// Keeps skipped work on Stream in its place: the default stream orders the
/// other streams, and so their callbacks.
void keepOrder(Session &Run, CUstream Stream) CUINT_LOCKED;

} // namespace cuint

#endif // CUINT_RESUME_FORWARD_COPIES_H
