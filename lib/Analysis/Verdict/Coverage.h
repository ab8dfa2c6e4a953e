// Relates the places of nvcc's reading of a file to Clang's functions.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_VERDICT_COVERAGE_H
#define INTERRUPTIFY_LIB_ANALYSIS_VERDICT_COVERAGE_H

#include "../Facts.h"

#include "llvm/ADT/BitVector.h"

namespace interruptify {

class Coverage {
public:
  Coverage(const Surroundings &Unit, const Transcript &OfNvcc);

  /// Clang's places that belong to Functions. Those within a branch that `if
  /// constexpr` discards, or within a lambda, do not.
  llvm::BitVector
  placesOf(llvm::ArrayRef<const clang::FunctionDecl *> Functions);

  /// Whether nvcc's place is code of the user's that lies outside Covered.
  bool isUnread(unsigned NvccPlace, const llvm::BitVector &Covered) const;

  /// The first of Clang's tokens at nvcc's place; invalid if there is none.
  clang::SourceLocation tokenAt(unsigned NvccPlace) const;

  /// A variable of Function's that nvcc's text of it names more often than
  /// Clang's does, or null. It shows a macro that they define differently.
  const clang::ValueDecl *findUnreadUse(const clang::FunctionDecl &Function);

private:
  /// The first of Clang's places, and the one after the last.
  using Stretch = std::pair<unsigned, unsigned>;

  /// Empty if Code is not in the user's files.
  Stretch stretchOf(clang::SourceRange Code) const;
  const llvm::BitVector &ownPlacesOf(const clang::FunctionDecl &Function);
  /// Clang's places that may be nvcc's.
  llvm::ArrayRef<unsigned> counterpartsOf(unsigned NvccPlace) const;

  const ParsedPass &Parsed;
  const Transcript &Nvcc;
  /// The places within the definition of any function.
  llvm::BitVector InFunctions;
  /// Bit 0 of each is the first place of the function's stretch.
  std::map<const clang::FunctionDecl *, llvm::BitVector> Own;
  std::map<const clang::FunctionDecl *, const clang::ValueDecl *> UnreadUses;
};

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_VERDICT_COVERAGE_H
