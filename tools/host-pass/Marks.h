// Has each cuint_mark() tell the runtime of the variables in scope, and which
// of them are live. The runtime uses a mark only while all that is live is
// either named or as it was at the first mark. It does not use one that is left
// as it is.
#ifndef INTERRUPTIFY_HOST_PASS_MARKS_H
#define INTERRUPTIFY_HOST_PASS_MARKS_H

#include <map>
#include <set>
#include <string>

namespace clang {
class ASTContext;
} // namespace clang

namespace interruptify {

struct TextEdit {
  unsigned Removed = 0;
  std::string Text;
};
/// By their offset in the main file.
using TextEdits = std::map<unsigned, TextEdit>;

/// Errors are the offsets of what Clang has rejected. It prints a warning for
/// each mark that cannot be described, and each variable that should be named.
TextEdits describeMarks(clang::ASTContext &Context,
                        const std::set<unsigned> &Errors);

} // namespace interruptify

#endif // INTERRUPTIFY_HOST_PASS_MARKS_H
