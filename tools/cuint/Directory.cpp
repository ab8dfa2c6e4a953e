#include "Directory.h"

#include "Process.h"
#include "Text.h"

#include <cerrno>
#include <dirent.h>

namespace cuint::tool {

int runOnDirectory(const DirectoryRequest &Asked) {
  DIR *const Listing = opendir(Asked.Directory.c_str());
  if (!Listing && errno == EACCES)
    throw Problem("cannot read " + inQuotes(Asked.Directory) +
                  ": only a job's owner can see or steer it");
  if (!Listing)
    throw systemProblem("read " + inQuotes(Asked.Directory));
  closedir(Listing);
  if (Asked.Verb == "inspect")
    return inspect(Asked);
  if (Asked.Verb == "verify")
    return verify(Asked);
  // Requests must be withdrawn before a signal ends the process.
  beginSupervising();
  return Asked.Verb == "status" ? showStatus(Asked) : steer(Asked);
}

} // namespace cuint::tool
