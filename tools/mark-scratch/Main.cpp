// usage: mark-scratch FILE CLANG_OPTION...
//
// Prints FILE, which GCC has preprocessed, with its scratch (see Scratch.h)
// marked as not to be cleared. Exits with 1, and prints nothing, if it has
// none.
#include "Scratch.h"

#include "clang/Frontend/ASTUnit.h"
#include "clang/Tooling/Tooling.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace clang;

int main(int Count, const char **Words) {
  if (Count < 2)
    return 2;
  const auto File = llvm::MemoryBuffer::getFile(Words[1]);
  if (!File)
    return 2;
  const StringRef Text = (*File)->getBuffer();

  // Headers that were preprocessed for GCC have a few declarations that Clang
  // rejects. It reads on, and those hold no locals.
  std::vector<std::string> Options{"-undef", "-w", "-ferror-limit=0",
                                   "-fno-spell-checking"};
  Options.insert(Options.end(), Words + 2, Words + Count);
  IgnoringDiagConsumer Silent;
  const std::unique_ptr<ASTUnit> Unit = tooling::buildASTFromCodeWithArgs(
      Text, Options, "input", "mark-scratch",
      std::make_shared<PCHContainerOperations>(),
      tooling::getClangStripDependencyFileAdjuster(), {}, &Silent);
  if (!Unit)
    return 2;
  const std::set<unsigned> Ends =
      interruptify::findScratch(Unit->getASTContext());
  if (Ends.empty())
    return 1;

  unsigned Done = 0;
  for (const unsigned End : Ends)
    llvm::outs() << Text.slice(std::exchange(Done, End), End)
                 << " __attribute__((__uninitialized__))";
  llvm::outs() << Text.substr(Done);
}
