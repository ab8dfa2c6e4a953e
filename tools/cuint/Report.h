// The report of a rehearsal.
#ifndef CUINT_TOOL_REPORT_H
#define CUINT_TOOL_REPORT_H

#include "Verdict.h"

namespace cuint::tool {

/// Returns the report, whose last line is the verdict.
std::string formatReport(const Findings &Found, const Verdict &Said);

} // namespace cuint::tool

#endif // CUINT_TOOL_REPORT_H
