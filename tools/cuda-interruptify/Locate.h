// Where the tool's own files are, and where nvcc is.
#ifndef INTERRUPTIFY_TOOL_LOCATE_H
#define INTERRUPTIFY_TOOL_LOCATE_H

#include "interruptify/Frontend/Parse.h"

namespace interruptify {

/// Returns the name of the file to which Program's links lead.
std::string trueNameOf(const llvm::Twine &Program);

/// All paths are relative to the executable, so the tree can be moved.
Installation findInstallation();

/// The nvcc to run when the user names Given. It is never this tool itself.
llvm::Expected<std::string> findNvcc(llvm::StringRef Given = "nvcc");

} // namespace interruptify

#endif // INTERRUPTIFY_TOOL_LOCATE_H
