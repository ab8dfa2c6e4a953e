// What one function does by itself, and whom it calls.
#ifndef INTERRUPTIFY_LIB_ANALYSIS_FACTS_H
#define INTERRUPTIFY_LIB_ANALYSIS_FACTS_H

#include "Inventory.h"
#include "Record/CodeAddresses.h"
#include "Verdict/Library.h"

#include "interruptify/Frontend/Parse.h"

namespace interruptify {

struct CallSite {
  /// A definition, if there is one.
  const clang::FunctionDecl *Callee;
  clang::SourceLocation Where;
  /// The expression with the arguments, if there is one.
  const clang::Stmt *Site = nullptr;
};

struct Observation {
  FindingKind Kind;
  clang::SourceLocation Where;
  std::string Detail;
};

struct Facts {
  /// Those by name. Taking a function's address counts.
  std::vector<CallSite> Calls;
  /// Those whose targets are found in the rest of the translation unit.
  std::vector<CallSite> IndirectCalls;
  /// Those of functions that are only declared.
  std::vector<CallSite> UnseenCalls;
  /// The virtual function that each indirect call names; null for a pointer.
  std::vector<const clang::FunctionDecl *> CalledIndirectly;
  std::vector<Observation> Observations;
  /// cuint::KernelUse bits that no observation implies.
  unsigned Uses = 0;

  /// It takes, or calls through, the address of a function or a virtual table.
  bool HandlesCodeAddresses = false;

  /// Where a group of unknown kind is synchronised, if anywhere.
  clang::SourceLocation AnyGroupSync;
  bool HidesGridInGroup = false;
};

/// Whether the CUDA toolkit's or Clang's headers declare Function.
bool isFromToolkit(const clang::FunctionDecl &Function,
                   const ParsedPass &Parsed);

/// Whether Function is the toolkit's or the standard library's.
bool isStandard(const clang::FunctionDecl &Function, const ParsedPass &Parsed);

/// What the analysis of any function needs to know of its translation unit.
struct Surroundings {
  const ParsedPass &Parsed;
  Inventory Declared;
  CallTargets Targets;
  /// Under -rdc, other files' device code can be called.
  bool Relocatable = false;
};

Facts factsOf(const clang::FunctionDecl &Function, Surroundings &Unit);

/// References count.
bool holdsPointer(clang::QualType Type);
/// Whether Type is a pointer to something that holds a pointer.
bool leadsToPointer(clang::QualType Type);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_ANALYSIS_FACTS_H
