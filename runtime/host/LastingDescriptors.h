// The descriptors that the runtime keeps open while the program runs. Some
// programs close all that they do not know. If one of their files then got such
// a number, the runtime would write to it or close it. So those closes are
// passed over.
#ifndef CUINT_HOST_LASTINGDESCRIPTORS_H
#define CUINT_HOST_LASTINGDESCRIPTORS_H

namespace cuint {

/// Higher descriptors are not shielded.
constexpr int LastingLimit = 4096;

/// Moves a descriptor that has no lock yet to a high number, and returns that.
/// It passes -1 on.
int makeLasting(int Number);
/// Shields a descriptor at the number that it has, or ends that.
void setLasting(int Number, bool IsLasting);
void closeLasting(int Number);
/// It is safe in a signal handler.
bool isLasting(int Number);

} // namespace cuint

#endif // CUINT_HOST_LASTINGDESCRIPTORS_H
