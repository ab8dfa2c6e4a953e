#include "interruptify/Analysis/Finding.h"

#include <array>

namespace interruptify {
namespace {

constexpr llvm::StringLiteral Silence =
    "pass --exclude={0} to accept this and silence the warning";
constexpr llvm::StringLiteral Vouch =
    "if no block can wait for another block or for the host, and that code "
    "uses no static locals, device heap or surfaces, pass "
    "--assume-independent={0}";

constexpr std::array<FindingInfo, 19> Table{{
    {"excluded", Verdict::LeftAlone, false, "is named by --exclude", ""},
    {"grid-sync", Verdict::Rejected, false, "synchronises the grid",
     "a stopped grid would wait for blocks that never start; pass "
     "--exclude={0} to build this kernel unchanged and unprotected"},
    {"clusters", Verdict::LeftAlone, false, "uses thread block clusters",
     Silence},
    {"device-launch", Verdict::LeftAlone, false,
     "launches work from the device", Silence},
    {"dependent-launch", Verdict::LeftAlone, false,
     "uses programmatic dependent launch", Silence},
    {"unread-definition", Verdict::LeftAlone, false,
     "has a declaration that Clang cannot parse",
     "change the line that Clang does not accept, or pass --exclude={0} to "
     "silence the warning"},
    {"parse-error", Verdict::LeftAlone, true,
     "has code that Clang cannot parse", Vouch},
    {"may-wait", Verdict::LeftAlone, true,
     "may wait for another block or for the host",
     "if the loop ends even when other blocks never start, pass "
     "--assume-independent={0}"},
    {"unseen-code", Verdict::LeftAlone, true,
     "calls a function that is defined in another file", Vouch},
    {"indirect-call", Verdict::LeftAlone, true,
     "makes an indirect call whose target may be in another file", Vouch},

    {"read-differently", Verdict::LeftAlone, true,
     "is read differently by nvcc and by Clang, which analyses it",
     "choose that code by something that does not depend on the compiler, "
     "such as a template argument; or, if it does not wait for another block "
     "or for the host, and uses no static locals, device heap or surfaces, "
     "pass --assume-independent={0}"},
    {"shared-brace", Verdict::LeftAlone, false,
     "shares its opening brace with code that is not a kernel",
     "give the kernel a definition of its own"},
    {"header-not-written", Verdict::LeftAlone, false,
     "is defined in a header, and only one file is being written",
     "use --output-dir, or build with 'cuda-interruptify nvcc'"},
    {"not-editable", Verdict::LeftAlone, false,
     "is defined in a file that cannot be replaced by a copy",
     "reach the file by a plain #include from your own code, not by -include, "
     "#include_next or a system header"},
    {"linked-code", Verdict::Interruptible, false,
     "calls a function in another file, so only an image holds its progress",
     ""},
    {"code-address", Verdict::Interruptible, true,
     "may store the address of a function or of a virtual table, which only an "
     "image keeps valid",
     ""},
    {"static-local", Verdict::Interruptible, false,
     "uses a static local variable, which only an image holds", ""},
    {"device-heap", Verdict::Interruptible, false,
     "uses the device heap, which only an image holds", ""},
    {"textures", Verdict::Interruptible, false,
     "uses a surface, which only an image holds", ""},
}};
static_assert(Table.size() == static_cast<size_t>(FindingKind::Textures) + 1);

} // namespace

const FindingInfo &infoFor(FindingKind Kind) {
  return Table[static_cast<size_t>(Kind)];
}

llvm::StringRef nameOf(Verdict Result) {
  constexpr std::array<llvm::StringLiteral, 3> Names{"interruptible",
                                                     "left-alone", "rejected"};
  return Names[static_cast<size_t>(Result)];
}

} // namespace interruptify
