// What one function does by itself, and whom it calls.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_FACTS_H
#define INTERRUPTIFY_LIB_ANALYSIS_FACTS_H

#include "Library.h"

#include "interruptify/Frontend/Parse.h"

namespace interruptify {

struct CallSite {
  /// A definition.
  const clang::FunctionDecl *Callee;
  clang::SourceLocation Where;
};

struct Observation {
  FindingKind Kind;
  clang::SourceLocation Where;
  std::string Detail;
};

struct Facts {
  /// Those that may happen: taking a function's address counts.
  std::vector<CallSite> Calls;
  /// Virtual functions that are called without knowing the overrider.
  std::vector<CallSite> VirtualCalls;
  std::vector<clang::SourceLocation> PointerCalls;
  std::vector<Observation> Observations;
  /// cuint::KernelUse bits that no observation implies.
  unsigned Uses = 0;

  /// Where a group of unknown kind is synchronised, if anywhere.
  clang::SourceLocation AnyGroupSync;
  bool HidesGridInGroup = false;
};

/// Whether the CUDA toolkit's or Clang's headers declare Function.
bool isFromToolkit(const clang::FunctionDecl &Function,
                   const ParsedPass &Parsed);

Facts factsOf(const clang::FunctionDecl &Function, const ParsedPass &Parsed);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_FACTS_H
