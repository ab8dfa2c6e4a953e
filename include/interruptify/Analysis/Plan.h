// All that is known about one translation unit, as plain data.
#ifndef INTERRUPTIFY_ANALYSIS_PLAN_H
#define INTERRUPTIFY_ANALYSIS_PLAN_H

#include "interruptify/Analysis/Safepoints.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>

namespace interruptify {

/// What the rewriter inserts, and recognises in its own output.
constexpr llvm::StringLiteral GateText = " CUINT_GATE";
constexpr llvm::StringLiteral SiteText = "(CUINT_SITE, ";

/// A kernel that is not a template, or one instantiation of one.
struct Instance {
  /// For each parameter, a letter of cuint::KernelRecord's for each byte; empty
  /// if the layout is not known.
  std::vector<std::string> ParameterLayouts;
  /// One for each distinct reading of its device code.
  std::set<uint64_t> CodeHashes;
  /// cuint::KernelUse bits.
  unsigned Uses = 0;
  /// Those that hold for this instance.
  std::set<FindingKind> Findings;
  /// The symbols of the functions that it calls in other files.
  std::set<std::string> Imports;
};

/// A device function that other files can call, under -rdc.
struct Export {
  /// Nothing in its own file's code would keep a kernel from getting a gate.
  bool IsHarmless = true;
  std::set<std::string> Imports;
};

inline Verdict verdictOn(const Instance &Concrete) {
  return Concrete.Findings.empty() ? Verdict::Interruptible
                                   : infoFor(*Concrete.Findings.begin()).Result;
}

/// One definition in the source.
struct Kernel {
  /// With its namespaces, without template arguments.
  std::string Name;
  Location Where;
  /// Just after each opening brace; passes may see different ones. The path is
  /// empty for a brace that is not in one of the user's files.
  std::set<Position> BodyStarts;
  /// By mangled name.
  std::map<std::string, Instance> Instances;
  /// The first of each kind, in any instance.
  std::map<FindingKind, Finding> Findings;
  /// It is in a system header, and is reported only if it gets a gate. Its
  /// instances' findings are not among the above.
  bool IsLibrary = false;
  /// None if there is no instance to go by.
  std::optional<Safepoints> Stops;
};

inline unsigned safepointsIn(const Kernel &Subject) {
  return Subject.Stops ? Subject.Stops->Count : 0;
}

/// The most important finding, or null.
inline const Finding *mainFinding(const Kernel &Subject) {
  return Subject.Findings.empty() ? nullptr : &Subject.Findings.begin()->second;
}

inline Verdict verdictOn(const Kernel &Subject) {
  const Finding *Main = mainFinding(Subject);
  return Main ? infoFor(Main->Kind).Result : Verdict::Interruptible;
}

/// The instances share one gate, which is never armed for those that are left
/// alone.
inline bool getsGate(const Kernel &Subject) {
  return Subject.Instances.empty()
             ? verdictOn(Subject) == Verdict::Interruptible
             : std::any_of(Subject.Instances.begin(), Subject.Instances.end(),
                           [](const auto &Each) {
                             return verdictOn(Each.second) ==
                                    Verdict::Interruptible;
                           });
}

struct Launch {
  std::string KernelName;
  Location Where;
  /// The ends of the expression. The path is empty if it cannot be tagged.
  Position Begin;
  unsigned End = 0;
};

/// An #include of one of the user's files.
struct Include {
  /// The end of the name, with its quotes or brackets; 0 if a macro hides it.
  unsigned End = 0;
  std::string Written;
  bool Angled = false;
  /// It was found next to the including file, not on the search path.
  bool Relative = false;
  /// Real paths. There are several if a macro gives the name.
  std::set<std::string> Targets;
};

/// One of the user's files, or a system header that may need edits.
struct SourceFile {
  /// As in __FILE__.
  std::string Name;
  std::string Text;
  /// By the offset of the name.
  std::map<unsigned, Include> Includes;
  /// The offsets just after braces that open something other than a kernel.
  std::set<unsigned> OtherBraces;
  /// The compiler will read the original, whatever is done to copies.
  bool Pinned = false;
  /// It is a system header. Its includes are listed only where they lead to
  /// another such file beside it.
  bool IsLibrary = false;
  /// The names by which the search path leads to a system header.
  std::set<std::string> SearchNames;
};

/// Kernels and launches are keyed by where they are, in the order of the
/// source.
/// The first position is where a macro is used, and the second is in its text.
using SourceKey = std::tuple<Position, Position, std::string>;

struct Plan {
  /// A real path.
  std::string MainFile;
  /// By real path.
  std::map<std::string, SourceFile> Files;
  std::map<SourceKey, Kernel> Kernels;
  /// By symbol.
  std::map<std::string, Export> Exports;
  std::map<SourceKey, Launch> Launches;
  bool ConstantMemoryIsFull = false;
  /// Its host code has arrays that should not be cleared: see Scratch.h.
  bool HasScratch = false;
  /// Clang's first error, wherever it is.
  std::optional<Finding> FirstError;
};

inline bool hasGateAt(const Plan &Unit, const Position &BodyStart) {
  const auto File = Unit.Files.find(BodyStart.Path);
  return File != Unit.Files.end() && llvm::StringRef(File->second.Text)
                                         .substr(BodyStart.Offset)
                                         .starts_with(GateText);
}

} // namespace interruptify

#endif // INTERRUPTIFY_ANALYSIS_PLAN_H
