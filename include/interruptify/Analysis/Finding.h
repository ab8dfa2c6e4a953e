// The things about a kernel that decide its verdict or deserve a warning.
#ifndef INTERRUPTIFY_ANALYSIS_FINDING_H
#define INTERRUPTIFY_ANALYSIS_FINDING_H

#include "llvm/ADT/StringRef.h"

#include <string>
#include <vector>

namespace interruptify {

/// A place as the user knows it: #line counts, and File is as in __FILE__.
struct Location {
  std::string File;
  unsigned Line = 0;
  unsigned Column = 0;
  std::string LineText;
};

/// From best to worst.
enum class Verdict : uint8_t { Interruptible, LeftAlone, Rejected };

/// In the order of importance.
enum class FindingKind : uint8_t {
  Excluded,
  GridSync,
  Clusters,
  DeviceLaunch,
  DependentLaunch,
  UnreadDefinition,
  ParseError,
  MayWait,
  UnseenCode,
  IndirectCall,

  ReadDifferently,
  SharedBrace,
  HeaderNotWritten,
  NotEditable,
  LinkedCode,
  CodeAddress,
  StaticLocal,
  DeviceHeap,
  Textures,
};

struct FindingInfo {
  /// Stable; shared by the message, the tests and docs/diagnostics.md.
  llvm::StringLiteral Name;
  Verdict Result;
  /// --assume-independent overrules it.
  bool IsDoubt;
  /// Completes "it ...".
  llvm::StringLiteral Reason;
  /// "{0}" is the kernel's name.
  llvm::StringLiteral Advice;
};

const FindingInfo &infoFor(FindingKind Kind);
llvm::StringRef nameOf(Verdict Result);

struct Call {
  std::string Caller;
  std::string Callee;
  Location Where;
};

struct Finding {
  FindingKind Kind;
  Location Where;
  /// Says what is at Where. May be empty.
  std::string Detail;
  /// From the kernel down to the function that holds Where.
  std::vector<Call> Chain;
};

} // namespace interruptify

#endif // INTERRUPTIFY_ANALYSIS_FINDING_H
