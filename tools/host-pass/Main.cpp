// usage: host-pass FILE scratch|marks CLANG_OPTION...
//
// Prints FILE, which GCC has preprocessed, with its marks described (see
// Marks.h). With "scratch", its scratch (see Scratch.h) is also marked as not
// to be cleared. Exits with 1, and prints nothing, if there is nothing to
// change.
#include "Marks.h"
#include "interruptify/Analysis/Scratch.h"

#include "clang/Frontend/ASTUnit.h"
#include "clang/Tooling/Tooling.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace clang;
using namespace interruptify;

namespace {

class ErrorPlaces : public DiagnosticConsumer {
public:
  void HandleDiagnostic(DiagnosticsEngine::Level Level,
                        const Diagnostic &Found) override {
    if (Level >= DiagnosticsEngine::Error && Found.getLocation().isValid())
      Offsets.insert(
          Found.getSourceManager().getFileOffset(Found.getLocation()));
  }
  const std::set<unsigned> &offsets() const { return Offsets; }

private:
  std::set<unsigned> Offsets;
};

} // namespace

int main(int Count, const char **Words) {
  if (Count < 3)
    return 2;
  const auto File = llvm::MemoryBuffer::getFile(Words[1]);
  if (!File)
    return 2;
  const StringRef Text = (*File)->getBuffer();
  const bool WantsScratch = StringRef(Words[2]) == "scratch";
  // The header declares the function once.
  const bool HasMarks =
      Text.contains("cuint_mark_with") && Text.count("cuint_mark_at") > 1;
  if (!WantsScratch && !HasMarks)
    return 1;

  // Headers that were preprocessed for GCC have a few declarations that Clang
  // rejects. It reads on, and those hold no locals.
  std::vector<std::string> Options{"-undef", "-w", "-ferror-limit=0",
                                   "-fno-spell-checking"};
  Options.insert(Options.end(), Words + 3, Words + Count);
  ErrorPlaces Errors;
  const std::unique_ptr<ASTUnit> Unit = tooling::buildASTFromCodeWithArgs(
      Text, Options, "input", "host-pass",
      std::make_shared<PCHContainerOperations>(),
      tooling::getClangStripDependencyFileAdjuster(), {}, &Errors);
  if (!Unit)
    return 2;
  TextEdits Edits;
  if (HasMarks)
    Edits = describeMarks(Unit->getASTContext(), Errors.offsets());
  if (WantsScratch)
    for (const unsigned End : findScratch(Unit->getASTContext()))
      Edits[End].Text = " __attribute__((__uninitialized__))";
  if (Edits.empty())
    return 1;

  unsigned Done = 0;
  for (const auto &[Offset, Edit] : Edits)
    llvm::outs() << Text.slice(std::exchange(Done, Offset + Edit.Removed),
                               Offset)
                 << Edit.Text;
  llvm::outs() << Text.substr(Done);
}
