// The edits to one file.
#ifndef INTERRUPTIFY_LIB_REWRITE_TEXT_H
#define INTERRUPTIFY_LIB_REWRITE_TEXT_H

#include "interruptify/Analysis/Plan.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace interruptify {

struct FileEdits {
  /// Offsets just after the braces that get a gate, each with its safepoints or
  /// null.
  std::map<unsigned, const Safepoints *> Gates;
  /// The same for the functions in which kernels can stop.
  std::map<unsigned, const Callee *> Callees;
  /// The ends of launches that get a tag, by their beginnings.
  std::map<unsigned, unsigned> Launches;
  /// New paths for #include names, by the offset of the old name.
  std::map<unsigned, std::string> Includes;
  /// Set if this is the unit's main file and must carry its records.
  const Plan *RecordsOf = nullptr;
  /// A macro to define first, if it is not empty.
  std::string Tag;
  /// The tags of copies without which the unit's safepoints would be wrong.
  std::set<std::string> NeededTags;
};

/// By real path. A file without an entry needs no edits of its own.
std::map<std::string, FileEdits> collectEdits(llvm::ArrayRef<Plan> Units);

/// Applying the same edits to the result changes nothing.
llvm::Expected<std::string> applyEdits(const SourceFile &File,
                                       const FileEdits &Edits);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_REWRITE_TEXT_H
