// Prepares preprocessed source so that its line table names places.
#ifndef INTERRUPTIFY_LIB_FRONTEND_NUMBERING_H
#define INTERRUPTIFY_LIB_FRONTEND_NUMBERING_H

#include "interruptify/Frontend/Places.h"

#include "llvm/ADT/ArrayRef.h"

#include <optional>

namespace interruptify {

/// Line N + 1 of this file, which does not exist, is the place with index N.
constexpr llvm::StringLiteral PlacesFile = "/cuint-places";

/// Enters the user's tokens in Into, and returns Text with a line marker before
/// each of their places. Text ends in a null. Toolkit has the directories whose
/// files are not the user's. Returns nothing if the user has no device code.
std::optional<std::string> numberPlaces(llvm::StringRef Text,
                                        llvm::ArrayRef<std::string> Toolkit,
                                        Transcript &Into);

} // namespace interruptify

#endif // INTERRUPTIFY_LIB_FRONTEND_NUMBERING_H
