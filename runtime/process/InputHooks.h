// The C library's calls that give a program its inputs, apart from those that
// open files. They report to the active InputLog.
#ifndef CUINT_PROCESS_INPUTHOOKS_H
#define CUINT_PROCESS_INPUTHOOKS_H

namespace cuint {

/// Hooks read() and getenv(). No other thread may be running. Throws Failure.
void hookInputs();
/// Does the same for the calls that ask whether a file exists.
void hookFileTests();

} // namespace cuint

#endif // CUINT_PROCESS_INPUTHOOKS_H
