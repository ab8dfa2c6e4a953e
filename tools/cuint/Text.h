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

/// "cannot <Action>: <the reason in errno>".
Problem systemProblem(const std::string &Action);

std::string describeTime(double Seconds);
/// Such as "40 s" or "2 h 05 min".
std::string describeSpan(double Seconds);
std::string describeBytes(uint64_t Bytes);
/// Such as "1 line" or "3 lines".
std::string countOf(uint64_t Count, const std::string &Noun);
std::string inQuotes(std::string_view Text);
/// Without the control characters that a name may have.
std::string printable(std::string Text);
/// To standard output. Gives Status.
int print(const std::string &Text, int Status = 0);
/// To standard error. Gives 1, the status of a request that was not met.
int complain(const std::string &Text);
/// A line's worth of Text that includes the byte at Focus, fit for a terminal.
std::string excerpt(std::string_view Text, size_t Focus = 0);

} // namespace cuint::tool

#endif // CUINT_TOOL_TEXT_H
