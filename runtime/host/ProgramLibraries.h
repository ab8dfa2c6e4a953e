// The shared libraries whose state is part of the program's own, such as that
// of a random generator or of a model.
//
// They are those that the program calls or loads, and those that these call or
// load in turn. That leaves out the runtimes of languages, CUDA and MPI, and
// the usual libraries for output and arithmetic, whose variables change without
// changing any result.
#ifndef CUINT_HOST_PROGRAMLIBRARIES_H
#define CUINT_HOST_PROGRAMLIBRARIES_H

#include "support/Range.h"

#include <link.h>
#include <vector>

namespace cuint {

/// Gives the function that replaces the import of that name, or null.
using ImportChooser = void *(*)(const char *Name);

/// Finds the libraries, and redirects the imports of the program, of those and
/// of the C++ library. No other thread may be running. Throws Failure.
void watchProgramLibraries(ImportChooser Choose);
/// Adds one that the program has just loaded, if they are being watched.
void addProgramLibrary(void *Handle);

/// Only the thread that passes the marks may call this and
/// changesToLibraries().
std::vector<dl_phdr_info> programLibraries();
/// Lists a library's data, with the caller's thread-local block.
std::vector<Range> variablesOfLibrary(const dl_phdr_info &Library);
/// Whether Address is in the program or one of its libraries.
bool belongsToProgram(uint64_t Address);
bool isInProgramLibrary(uint64_t Address);
/// Whether one of the libraries has a call that starts a thread.
bool librariesStartThreads();
bool isInCppLibrary(uint64_t Address);
/// A count that grows whenever the program adds or closes a library.
uint64_t changesToLibraries();

} // namespace cuint

#endif // CUINT_HOST_PROGRAMLIBRARIES_H
