// Decides what a rehearsal has shown.
#ifndef CUINT_TOOL_VERDICT_H
#define CUINT_TOOL_VERDICT_H

#include "Rehearsal.h"

namespace cuint::tool {

/// The values are exit statuses.
enum class Outcome : uint8_t { Passed = 0, Failed = 1, Unclear = 2 };

struct Verdict {
  Outcome Result;
  std::string Reason;
};

Verdict judge(const Request &Asked, const Findings &Found);

} // namespace cuint::tool

#endif // CUINT_TOOL_VERDICT_H
