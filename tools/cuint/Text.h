// Quantities and errors as the user reads them.
#ifndef CUINT_TOOL_TEXT_H
#define CUINT_TOOL_TEXT_H

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace cuint::tool {

/// Ends the command with a message and status 2.
struct Problem : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Returns the Problem "cannot <Action>: <the reason in errno>".
Problem systemProblem(const std::string &Action);

std::string describeTime(double Seconds);
/// Formats a time roughly, such as "40 s" or "2 h 05 min".
std::string describeSpan(double Seconds);
std::string describeBytes(uint64_t Bytes);
/// Formats a count, such as "1 line" or "3 lines".
std::string countOf(uint64_t Count, const std::string &Noun);
std::string inQuotes(std::string_view Text);
/// Replaces the control characters that a name may have with '?'.
std::string printable(std::string Text);
/// Prints Text to standard output, and returns Status.
int print(const std::string &Text, int Status = 0);
/// Prints to standard error, and returns 1, the status of an unmet request.
int complain(const std::string &Text);
/// A line's worth of Text that includes the byte at Focus, fit for a terminal.
std::string excerpt(std::string_view Text, size_t Focus = 0);

} // namespace cuint::tool

#endif // CUINT_TOOL_TEXT_H
