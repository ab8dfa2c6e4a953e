// Tells `cuint rehearse` what happens, through a file that it names. The lines
// are private to one release.
#ifndef CUINT_SUPPORT_REPORT_H
#define CUINT_SUPPORT_REPORT_H

#include <string>

namespace cuint {

/// Until this, report() does nothing.
void startReport();
/// Then the tool decides when the job saves and stops.
bool isRehearsal();
/// Adds a line of the time, the process and Event.
void report(std::string Event);

} // namespace cuint

#endif // CUINT_SUPPORT_REPORT_H
