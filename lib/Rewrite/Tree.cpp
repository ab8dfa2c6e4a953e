// Decides which files are copied, where to, and how they find each other.
#include "interruptify/Rewrite/Rewrite.h"

#include "Text.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/xxhash.h"

#include <filesystem>

using namespace llvm;
namespace fs = std::filesystem;

namespace interruptify {
namespace {

using FileMap = std::map<std::string, SourceFile>;

/// Holds the copies of files that are not below the inputs' directory.
constexpr const char *OutsideDirectory = "_outside";

FileMap mergeFiles(ArrayRef<Plan> Units) {
  FileMap Files;
  for (const Plan &Unit : Units)
    Files[Unit.MainFile] = Unit.Files.at(Unit.MainFile);
  for (const Plan &Unit : Units)
    for (const auto &[Path, File] : Unit.Files) {
      SourceFile &Merged = Files.try_emplace(Path, File).first->second;
      for (const auto &[Offset, Directive] : File.Includes)
        Merged.Includes.try_emplace(Offset, Directive)
            .first->second.Targets.insert(Directive.Targets.begin(),
                                          Directive.Targets.end());
    }
  return Files;
}

/// Adds the neighbours that File names where Clang did not look: in a branch
/// that only nvcc takes, or in __has_include. A copy must find them too.
void addUnseenIncludes(SourceFile &File, FileMap &Files) {
  static const Regex Directive(
      "(^[ \t]*#[ \t]*include[ \t]*|__has_include[ \t]*\\([ \t]*)(\"[^\"]+\")");
  for (StringRef Line : split(File.Text, '\n')) {
    SmallVector<StringRef> Parts;
    for (; Line.contains("include") && Directive.match(Line, &Parts);
         Line = Line.substr(Parts[0].end() - Line.begin())) {
      const unsigned Offset = Parts[2].begin() - File.Text.data();
      const std::string Written = Parts[2].drop_front().drop_back().str();
      const fs::path Name = fs::path(File.Name).parent_path() / Written;
      std::error_code Problem;
      const std::string Path = fs::canonical(Name, Problem);
      if (Problem || File.Includes.count(Offset) != 0)
        continue;
      if (Files.count(Path) == 0) {
        const auto Text = MemoryBuffer::getFile(Path);
        if (!Text)
          continue;
        Files[Path].Name = Name;
        Files[Path].Text = (*Text)->getBuffer();
      }
      File.Includes[Offset] = {static_cast<unsigned>(Offset + Parts[2].size()),
                               Written,
                               false,
                               true,
                               {Path}};
    }
  }
}

/// Grows Copied until no file reaches both an original and its copy.
void addCompanions(std::set<std::string> &Copied, FileMap &Files) {
  std::set<std::string> Scanned;
  while (Scanned.size() != Copied.size()) {
    for (const std::string &Path : Copied)
      if (Scanned.insert(Path).second)
        addUnseenIncludes(Files[Path], Files);
    for (const auto &[Path, File] : Files)
      for (const auto &[Offset, Directive] : File.Includes)
        for (const std::string &Target : Directive.Targets) {
          if (Copied.count(Target) != 0 && !File.Pinned)
            Copied.insert(Path);
          // The search path may lead to the neighbours of a system header.
          if (Copied.count(Path) != 0 && Directive.Relative &&
              !File.IsLibrary && !Files.at(Target).Pinned)
            Copied.insert(Target);
        }
  }
}

bool isBelow(const fs::path &Directory, const fs::path &Path) {
  return std::mismatch(Directory.begin(), Directory.end(), Path.begin(),
                       Path.end())
             .first == Directory.end();
}

fs::path commonDirectory(ArrayRef<fs::path> Paths) {
  fs::path Common = Paths.front().parent_path();
  for (const fs::path &Path : Paths)
    while (!isBelow(Common, Path))
      Common = Common.parent_path();
  return Common;
}

/// The relative path of each copy, by real path.
std::map<std::string, fs::path> placeCopies(const std::set<std::string> &Copied,
                                            ArrayRef<Plan> Units) {
  std::map<std::string, fs::path> Places;
  std::vector<fs::path> Paths;
  for (const Plan &Unit : Units) {
    // An input keeps its name even if it is a link: nvcc names outputs by it.
    const fs::path Name = Unit.Files.at(Unit.MainFile).Name;
    std::error_code Problem;
    const fs::path Directory =
        fs::canonical(fs::absolute(Name, Problem).parent_path(), Problem);
    Paths.push_back(Places[Unit.MainFile] = Directory / Name.filename());
  }
  const fs::path Root = commonDirectory(Paths);
  for (const std::string &Path : Copied)
    Paths.push_back(Places.try_emplace(Path, Path).first->second);
  const fs::path OuterRoot = commonDirectory(Paths);
  for (auto &[Path, Place] : Places)
    Place = isBelow(Root, Place)
                ? Place.lexically_relative(Root)
                : OutsideDirectory / Place.lexically_relative(OuterRoot);
  return Places;
}

Error redirectIncludes(const std::string &Path, const SourceFile &File,
                       const std::map<std::string, fs::path> &Places,
                       FileEdits &Edits) {
  const fs::path Here = ("/" / Places.at(Path)).parent_path();
  for (const auto &[Offset, Directive] : File.Includes)
    for (const std::string &Target : Directive.Targets) {
      const auto Copy = Places.find(Target);
      // A copy may have come to lie where the search for this name begins.
      const fs::path Beside =
          (Here / Directive.Written).lexically_normal().relative_path();
      if (Copy == Places.end() && !Directive.Relative &&
          !is_contained(make_second_range(Places), Beside))
        continue;
      const std::string Wanted =
          Copy == Places.end()
              ? Target
              : ("/" / Copy->second).lexically_relative(Here).string();
      if (!Directive.Angled && Directive.Written == Wanted &&
          Directive.Targets.size() == 1)
        continue;
      if (Directive.End == 0)
        return createStringError("a macro in '" + File.Name + "' asks for '" +
                                 Directive.Written +
                                 "', and cannot be pointed at its copy; "
                                 "use __has_include directly");
      if (Directive.Targets.size() > 1)
        return createStringError("an #include in '" + File.Name +
                                 "' means several files, so it cannot be "
                                 "pointed at their copies");
      if (StringRef(Wanted).find_first_of("\"\n") != StringRef::npos)
        return createStringError("no #include can name '" + Wanted + "'");
      Edits.Includes[Offset] = Wanted;
    }
  return Error::success();
}

} // namespace

Expected<Tree> rewriteTree(ArrayRef<Plan> Units) {
  FileMap Files = mergeFiles(Units);
  std::map<std::string, FileEdits> Edits = collectEdits(Units);
  for (const Plan &Unit : Units)
    Edits.try_emplace(Unit.MainFile);
  std::set<std::string> Copied;
  for (const std::string &Path : make_first_range(Edits))
    Copied.insert(Path);
  addCompanions(Copied, Files);
  const std::map<std::string, fs::path> Places = placeCopies(Copied, Units);

  Tree Result;
  const std::string Tag =
      "CUINT_COPY_" + utohexstr(xxh3_64bits(Units.front().MainFile));
  for (const auto &[Path, Place] : Places)
    for (const std::string &Name : Files.at(Path).SearchNames) {
      const fs::path Forwarder =
          (fs::path(ForwardingDirectory) / Name).lexically_normal();
      Result.Files[Forwarder] = formatv(
          "#pragma GCC system_header\n#ifdef {0}\n#include "
          "\"{1}\"\n#else\n#include_next <{2}>\n#endif\n",
          Tag, Place.lexically_relative(Forwarder.parent_path()).string(),
          Name);
      Edits[Units.front().MainFile].Tag = Tag;
      Result.HasForwarders = true;
    }
  for (auto &[Path, Own] : Edits)
    if (Files.at(Path).IsLibrary &&
        (!Own.Callees.empty() || !Own.Gates.empty())) {
      Own.Tag = Tag + "_" + utohexstr(xxh3_64bits(Path));
      Edits.at(Units.front().MainFile).NeededTags.insert(Own.Tag);
    }
  for (const auto &[Path, Place] : Places) {
    const SourceFile &File = Files.at(Path);
    if (Error Problem = redirectIncludes(Path, File, Places, Edits[Path]))
      return Problem;
    Expected<std::string> Text = applyEdits(File, Edits[Path]);
    if (!Text)
      return Text.takeError();
    if (!Result.Files.emplace(Place, std::move(*Text)).second)
      return createStringError("two files would be written to '" +
                               Place.string() + "'");
  }

  for (const Plan &Unit : Units)
    Result.MainFiles.push_back(Places.at(Unit.MainFile));
  return Result;
}

} // namespace interruptify
