#include "Respelling.h"

#include "clang/Basic/LangOptions.h"
#include "clang/Lex/Lexer.h"

using namespace clang;
namespace vfs = llvm::vfs;

namespace interruptify {
namespace {

/// A quick test that spares nearly all files from being lexed twice.
bool mayHaveSplitChevrons(StringRef Text) {
  if (Text.contains("<<<"))
    return true;
  for (size_t At = Text.find("<<"); At != StringRef::npos;
       At = Text.find("<<", At + 2))
    if (const StringRef Rest = Text.substr(At + 2).ltrim(" \t\r\n\\");
        Rest.starts_with("<") || Rest.starts_with("/"))
      return true;
  return false;
}

/// Follows the tokens between a launch's chevrons. Clang takes no braced list
/// there, and its values mean nothing to the analysis, so it is shown
/// in parentheses.
class BracedSizes {
public:
  BracedSizes(StringRef Source, Patches &Into) : Text(Source), Result(Into) {}

  /// End is the offset after the token.
  void see(StringRef Before, StringRef Sign, unsigned End) {
    if (Before == "<<" && Sign == "<") {
      IsInside = ExpectsValue = true;
      Depth = 0;
      return;
    }
    if (!IsInside)
      return;
    if (Sign == "{" && ExpectsValue)
      Opening = End - 1;
    Depth += llvm::is_contained({"(", "[", "{"}, Sign) -
             llvm::is_contained({")", "]", "}"}, Sign);
    if (Opening && Depth == 0) {
      replace(*Opening, End);
      Opening.reset();
    }
    ExpectsValue = Depth == 0 && Sign == ",";
    IsInside = Depth > 0 ||
               (Depth == 0 && Sign != ";" && (Before != ">>" || Sign != ">"));
  }

private:
  void replace(unsigned Start, unsigned End) {
    const StringRef Values = Text.slice(Start + 1, End - 1).rtrim();

    Result[Start] = Values.empty() ? "1" : "(";
    Result[End - 1] = Values.empty() ? " " : ")";
    if (Values.ends_with(","))
      Result[Start + Values.size()] = " ";
  }

  StringRef Text;
  Patches &Result;
  std::optional<unsigned> Opening;
  int Depth = 0;
  bool IsInside = false;
  bool ExpectsValue = false;
};

/// nvcc reads `<<` and `<` as two tokens, and Clang needs them as one.
void respellLaunches(const std::string &Text, Patches &Result) {
  if (!mayHaveSplitChevrons(Text))
    return;
  LangOptions Language;
  Language.CPlusPlus = Language.CPlusPlus11 = Language.CPlusPlus14 = true;
  Language.LineComment = Language.RawStringLiterals = true;
  Lexer Tokens({}, Language, Text.data(), Text.data(),
               Text.data() + Text.size());
  // A token's end, since one may begin with an escaped newline.
  std::array<std::pair<StringRef, unsigned>, 3> Last;
  bool InLaunch = false;
  BracedSizes Sizes(Text, Result);
  Token Next;
  do {
    Tokens.LexFromRawLexer(Next);
    const unsigned End = Tokens.getCurrentBufferOffset();
    const char *Sign = tok::getPunctuatorSpelling(Next.getKind());
    Last = {Last[1], Last[2], {Sign ? Sign : "", End}};
    if (Next.is(tok::raw_identifier))
      Last[2].first = Next.getRawIdentifier();

    if (Last[0].first != "operator")
      Sizes.see(Last[1].first, Last[2].first, End);
    const bool Opens = Last[1].first == "<<" && Last[2].first == "<";
    const bool Closes =
        InLaunch && Last[1].first == ">>" && Last[2].first == ">";
    if (Last[0].first == "operator" || !(Opens || Closes))
      continue;
    InLaunch = true;
    const unsigned Gap = Last[1].second;
    if (Gap + 1 == End)
      continue;
    // The third sign moves up, and what was between them moves down.
    Result[Gap] = Last[2].first;
    Result[Gap + 1] = StringRef(Text).slice(Gap, End - 1);
  } while (Next.isNot(tok::eof));
}

class FileInMemory final : public vfs::File {
public:
  FileInMemory(vfs::Status Facts, std::unique_ptr<llvm::MemoryBuffer> Text)
      : Status(std::move(Facts)), Buffer(std::move(Text)) {}

  llvm::ErrorOr<vfs::Status> status() override { return Status; }
  llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>>
  getBuffer(const Twine &Name, int64_t /*Size*/, bool /*NeedsNull*/,
            bool /*IsVolatile*/) override {
    return llvm::MemoryBuffer::getMemBufferCopy(Buffer->getBuffer(), Name);
  }
  std::error_code close() override { return {}; }

private:
  vfs::Status Status;
  std::unique_ptr<llvm::MemoryBuffer> Buffer;
};

} // namespace

RespellingFileSystem::RespellingFileSystem(
    const std::map<llvm::sys::fs::UniqueID, Patches> &Wanted)
    : ProxyFileSystem(vfs::createPhysicalFileSystem()), ByFile(Wanted) {}

llvm::ErrorOr<std::unique_ptr<vfs::File>>
RespellingFileSystem::openFileForRead(const Twine &Path) {
  auto File = ProxyFileSystem::openFileForRead(Path);
  if (!File)
    return File;
  const llvm::ErrorOr<vfs::Status> Status = (*File)->status();
  if (!Status || !Status->isRegularFile())
    return File;
  auto Buffer = (*File)->getBuffer(Path);
  if (!Buffer)
    return Buffer.getError();

  const std::string Text = (*Buffer)->getBuffer().str();
  Patches All;
  if (const auto Found = ByFile.find(Status->getUniqueID());
      Found != ByFile.end())
    All = Found->second;
  respellLaunches(Text, All);
  if (!All.empty()) {
    std::string Shown = Text;
    for (const auto &[Offset, Word] : All)
      if (Offset + Word.size() <= Shown.size())
        llvm::copy(Word, Shown.begin() + Offset);
    Originals[Status->getUniqueID()] = Text;
    Buffer = llvm::MemoryBuffer::getMemBufferCopy(Shown);
  }
  return std::make_unique<FileInMemory>(*Status, std::move(*Buffer));
}

} // namespace interruptify
