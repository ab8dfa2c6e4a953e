// Tells `cuint rehearse` and the tests what happens, through the file that
// INTERRUPTIFY_REPORT names. The lines are private to one release.
#ifndef CUINT_SUPPORT_REPORT_H
#define CUINT_SUPPORT_REPORT_H

#include <string>
#include <type_traits>

namespace cuint {

/// Reads the environment. Until this call, report() does nothing.
void startReport();
/// Whether there is a file to report to. That alone changes no behaviour.
bool isReporting();
/// Whether `cuint rehearse` runs the job, and so alone decides when it saves
/// and stops.
bool isRehearsal();

namespace detail {

void writeEvent(std::string Event);

template <typename Field> std::string textOfField(const Field &Value) {
  if constexpr (std::is_integral_v<Field>)
    return std::to_string(Value);
  else
    return Value;
}

} // namespace detail

/// Adds a line of the time, the process, Event and Values, joined by spaces.
/// Values are integers or text, and only the last may hold spaces. They are
/// not formatted unless there is a file to report to.
template <typename Name, typename... Fields>
void report(const Name &Event, const Fields &...Values) {
  if (isReporting())
    detail::writeEvent(
        (std::string(Event) + ... + (" " + detail::textOfField(Values))));
}

} // namespace cuint

#endif // CUINT_SUPPORT_REPORT_H
