// The start of a run whose checkpoint has an image.
#ifndef CUINT_RESUME_IMAGE_IMAGESTART_H
#define CUINT_RESUME_IMAGE_IMAGESTART_H

#include "resume/common/Session.h"

namespace cuint {

/// Turns this process into the one in the checkpoint's image, and so does not
/// return, if there is an image and it fits. It returns if the run is to go on
/// as a rerun, or if a stop has come. Throws Refusal if the checkpoint is of no
/// use to this run.
void takeImageIfItFits(Session &Run);

/// Puts the files back as this run found them, after a rollback to an image.
void undoImageRollback(const Options &Settings, const std::string &JobDirectory,
                       const std::string &Base);

} // namespace cuint

#endif // CUINT_RESUME_IMAGE_IMAGESTART_H
