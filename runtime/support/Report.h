// Tells `cuint rehearse` and the tests what happens, through the file that
// INTERRUPTIFY_REPORT names. The lines are private to one release.
#ifndef CUINT_SUPPORT_REPORT_H
#define CUINT_SUPPORT_REPORT_H

#include <string>

namespace cuint {

/// Reads the environment. Until this call, report() does nothing.
void startReport();

/// Whether `cuint rehearse` runs the job, and so alone decides when it saves
/// and stops.
bool isRehearsal();
/// Returns where a rehearsed job leaves the records of its files, or null.
const char *rehearsalDirectory();

/// Adds a line of the time, the process and Event, whose words are a name and
/// its fields. Only the last field may hold spaces.
void report(std::string Event);

} // namespace cuint

#endif // CUINT_SUPPORT_REPORT_H
