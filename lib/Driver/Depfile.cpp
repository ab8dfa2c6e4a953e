#include "Depfile.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace interruptify {

namespace {

SmallVector<StringRef> withoutCopies(SmallVector<StringRef> Files,
                                     StringRef Marker) {
  const StringRef Source = sys::path::filename(Files.front());
  erase_if(Files, [&](StringRef File) { return File.contains(Marker); });
  // The source comes first, where its copy was.
  std::stable_partition(Files.begin(), Files.end(), [&](StringRef File) {
    return sys::path::filename(File) == Source;
  });
  return Files;
}

} // namespace

// nvcc writes "TARGET : FIRST \", then one prerequisite a line, and under -MP a
// line "PREREQUISITE:" for each but the first.
Error dropCopiesFromDepfile(const std::string &Path, StringRef Marker) {
  const auto File = MemoryBuffer::getFile(Path, false, true, true);
  if (!File)
    return createFileError(Path, File.getError());

  if (!(*File)->getBuffer().contains(Marker))
    return Error::success();

  std::string Text;
  SmallVector<StringRef> Prerequisites;
  std::string SourceRule;
  bool InRule = false;
  for (StringRef Line : split((*File)->getBuffer().rtrim('\n'), '\n')) {
    if (const size_t Colon = Line.find(" : ");
        !InRule && Colon != StringRef::npos) {
      Text += Line.take_front(Colon + 3);
      Line = Line.drop_front(Colon + 3);
      InRule = true;
    }
    if (!InRule) {
      if (!Line.contains(Marker) && (Line.empty() || Line != SourceRule))
        Text += (Line + "\n").str();
      continue;
    }
    InRule = Line.consume_back(" \\");
    Prerequisites.push_back(Line.ltrim());
    if (InRule)
      continue;
    const auto Files = withoutCopies(std::exchange(Prerequisites, {}), Marker);
    Text += join(Files, " \\\n    ") + "\n";
    SourceRule = Files.empty() ? "" : Files.front().str() + ":";
  }
  return writeToOutput(Path, [&](raw_ostream &Out) {
    Out << Text;
    return Error::success();
  });
}

} // namespace interruptify
