// Libraries that the program loads while it runs.
#ifndef CUINT_INTERCEPT_LOADER_H
#define CUINT_INTERCEPT_LOADER_H

namespace cuint {

/// Has Loaded called after each dlopen by the program. It is told whether that
/// was the CUDA driver.
void watchLoader(void (*Loaded)(bool IsDriver));

} // namespace cuint

#endif // CUINT_INTERCEPT_LOADER_H
