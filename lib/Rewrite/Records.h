// The C++ that hands a file's kernel records to the runtime.
#ifndef INTERRUPTIFY_LIB_REWRITE_RECORDS_H
#define INTERRUPTIFY_LIB_REWRITE_RECORDS_H

#include "interruptify/Analysis/Plan.h"

namespace interruptify {

/// Empty if the unit instantiates no kernel.
std::vector<std::string> recordLines(const Plan &Unit);

/// A string literal, in ASCII, that holds exactly Text's bytes.
std::string stringLiteral(llvm::StringRef Text);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_REWRITE_RECORDS_H
