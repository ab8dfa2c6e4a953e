// Redirects the calls that the executable or library with this copy of the
// runtime makes to shared libraries. Unlike --wrap, that changes nothing about
// the link, so it suits functions that a program may take from an archive.
#ifndef CUINT_INTERCEPT_IMPORTS_H
#define CUINT_INTERCEPT_IMPORTS_H

#include <functional>

namespace cuint {

/// Redirects each import to the function that Choose gives for its name, unless
/// that is null. No other thread may be running. Throws Failure.
void redirectImports(const std::function<void *(const char *)> &Choose);

} // namespace cuint

#endif // CUINT_INTERCEPT_IMPORTS_H
