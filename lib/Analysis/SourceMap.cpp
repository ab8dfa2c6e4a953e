#include "SourceMap.h"

#include "clang/AST/ASTContext.h"
#include "clang/Lex/Lexer.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace clang;
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

namespace interruptify {
namespace {

std::string joinPath(StringRef Directory, StringRef Name) {
  SmallString<128> Joined(path::is_absolute(Name) ? "" : Directory);
  path::append(Joined, Name);
  return Joined.str().str();
}

} // namespace

SourceMap::SourceMap(const ParsedPass &Parsed, StringRef MainName, Plan &Result)
    : Sources(Parsed.Context->getSourceManager()),
      Language(Parsed.Context->getLangOpts()), Originals(*Parsed.Originals),
      Inclusions(Parsed.Inclusions), Unit(Result) {
  if (const auto Main = Sources.getFileEntryRefForID(Sources.getMainFileID())) {
    enter(*Main, MainName.str());
    Unit.MainFile = Paths[&Main->getFileEntry()];
  }
  for (const Inclusion &Directive : Parsed.Inclusions)
    enterInclusion(Directive);
}

SourceFile &SourceMap::enter(FileEntryRef File, const std::string &Name) {
  const auto [Path, IsNew] = Paths.try_emplace(&File.getFileEntry());
  if (!IsNew)
    return Unit.Files[Path->second];
  SmallString<128> Real;
  Path->second =
      fs::real_path(File.getName(), Real) ? File.getName() : Real.str();
  SourceFile &Entered = Unit.Files[Path->second];
  Entered.Name = Name;
  const auto Original = Originals.find(File.getUniqueID());
  Entered.Text = Original != Originals.end()
                     ? Original->second
                     : Sources.getMemoryBufferForFileOrFake(File).getBuffer();
  return Entered;
}

void SourceMap::enterInclusion(const Inclusion &Directive) {
  if (Directive.TargetIsSystem ||
      StringRef(Directive.Written).starts_with("cuint/"))
    return;
  const std::string *Includer =
      pathOf(Sources.getFileID(Sources.getExpansionLoc(Directive.Directive)));

  // Name the file as GCC would; Clang says "./a.h" where GCC says "a.h".
  std::string Name = joinPath(Directive.SearchPath, Directive.Written);
  bool Relative = false;
  if (Includer && !Directive.Angled) {
    const std::string Beside = joinPath(
        path::parent_path(Unit.Files[*Includer].Name), Directive.Written);
    Relative = fs::equivalent(Beside, Directive.Target.getName());
    if (Relative)
      Name = Beside;
  }
  if (Directive.OnlyAsks && !Relative)
    return;
  SourceFile &Target = enter(Directive.Target, Name);
  if (!Includer || Directive.IsIncludeNext) {
    Target.Pinned = true;
    return;
  }
  link(Directive, *Includer, Relative);
}

void SourceMap::link(const Inclusion &Directive, const std::string &Includer,
                     bool IsRelative) {

  const CharSourceRange Range =
      Directive.NameRange.getBegin().isFileID()
          ? Directive.NameRange
          : Lexer::getAsCharRange(
                Sources.getExpansionRange(Directive.NameRange.getBegin()),
                Sources, Language);
  Include &Entry =
      Unit.Files[Includer].Includes[Sources.getFileOffset(Range.getBegin())];
  Entry.End = Sources.getFileOffset(Range.getEnd());
  // The macro may stand for more than the name, as in HAS("a.h").
  if (Directive.OnlyAsks &&
      !StringRef(Unit.Files[Includer].Text)
           .take_front(Sources.getFileOffset(Range.getBegin()))
           .rtrim(" \t(")
           .ends_with("__has_include"))
    Entry.End = 0;
  Entry.Written = Directive.Written;
  Entry.Angled = Directive.Angled;
  Entry.Relative = IsRelative;
  Entry.Targets.insert(Paths[&Directive.Target.getFileEntry()]);
}

static bool isBeforeMainFile(SourceLocation Where,
                             const SourceManager &Sources) {
  FileID File;
  for (; Where.isValid(); Where = Sources.getIncludeLoc(File))
    File = Sources.getFileID(Sources.getExpansionLoc(Where));
  return File != Sources.getMainFileID();
}

void SourceMap::adopt(SourceLocation Where) {
  if (const OptionalFileEntryRef File = Sources.getFileEntryRefForID(
          Sources.getFileID(Sources.getSpellingLoc(Where))))
    adopt(*File);
}

// The search path can be led to a copy. A header that finds File beside itself
// must be copied too.
void SourceMap::adopt(FileEntryRef File) {
  if (Paths.count(&File.getFileEntry()) != 0)
    return;
  SourceFile &Entered = enter(File, File.getName().str());
  Entered.IsLibrary = true;
  Entered.Pinned = StringRef(Entered.Text).contains("include_next");
  const auto NeighbourOf = [&](const Inclusion &Each) -> OptionalFileEntryRef {
    const OptionalFileEntryRef Includer = Sources.getFileEntryRefForID(
        Sources.getFileID(Sources.getExpansionLoc(Each.Directive)));
    return Includer && !Each.Angled &&
                   fs::equivalent(
                       joinPath(path::parent_path(Includer->getName()),
                                Each.Written),
                       Each.Target.getName())
               ? Includer
               : std::nullopt;
  };
  for (const Inclusion &Each : Inclusions) {
    if (Each.Target != File || Each.OnlyAsks)
      continue;
    // As by -include. The search path leads to copies only from the main file
    // on.
    Entered.Pinned |= isBeforeMainFile(Each.Directive, Sources);
    if (const OptionalFileEntryRef Includer = NeighbourOf(Each)) {
      adopt(*Includer);
      link(Each, Paths[&Includer->getFileEntry()], true);
    } else if (Each.IsIncludeNext || path::is_absolute(Each.Written) ||
               StringRef(Each.Written).contains("..")) {
      Entered.Pinned = true;
    } else {
      Entered.SearchNames.insert(Each.Written);
    }
  }
  Entered.Pinned |= llvm::any_of(Inclusions, [&](const Inclusion &Each) {
    return Each.Target != File &&
           Entered.SearchNames.count(Each.Written) != 0 && !NeighbourOf(Each);
  });
}

const std::string *SourceMap::pathOf(FileID File) const {
  const auto Found = Paths.find(Sources.getFileEntryForID(File));
  return Found == Paths.end() ? nullptr : &Found->second;
}

Location SourceMap::locate(SourceLocation Where) const {
  Where = Sources.getFileLoc(Where);
  const PresumedLoc Presumed = Sources.getPresumedLoc(Where);
  if (Presumed.isInvalid())
    return {};
  Location Result{Presumed.getFilename(), Presumed.getLine(),
                  Presumed.getColumn(), ""};
  const auto [File, Offset] = Sources.getDecomposedLoc(Where);
  // A #line directive sets the name; otherwise it is Clang's own.
  const std::string *Path = pathOf(File);
  if (Path && Result.File == Sources.getPresumedLoc(Where, false).getFilename())
    Result.File = Unit.Files[*Path].Name;
  Result.LineText =
      (Path ? StringRef(Unit.Files[*Path].Text) : Sources.getBufferData(File))
          .substr(Offset + 1 - Result.Column)
          .take_until([](char C) { return C == '\n' || C == '\r'; });
  return Result;
}

Position SourceMap::spelling(SourceLocation Where) const {
  const auto [File, Offset] = Sources.getDecomposedSpellingLoc(Where);
  const std::string *Path = pathOf(File);
  return Path ? Position{*Path, Offset} : Position{};
}

Position SourceMap::after(SourceLocation Where) const {
  Position Result = spelling(Where);
  if (!Result.Path.empty())
    Result.Offset += Lexer::MeasureTokenLength(Sources.getSpellingLoc(Where),
                                               Sources, Language);
  return Result;
}

} // namespace interruptify
