// Shows the runtime's work in Nsight, as NVTX ranges of the domain "cuint".
#ifndef CUINT_SUPPORT_TRACE_H
#define CUINT_SUPPORT_TRACE_H

namespace cuint {

/// An NVTX range that lasts for a scope. Without a profiler it costs a few
/// nanoseconds.
class Traced {
public:
  explicit Traced(const char *Name);
  Traced(const Traced &) = delete;
  Traced &operator=(const Traced &) = delete;
  ~Traced();
};

} // namespace cuint

#endif // CUINT_SUPPORT_TRACE_H
