// The buffers in which the program's output waits before it is written.
#ifndef CUINT_FILES_STREAMS_H
#define CUINT_FILES_STREAMS_H

#include <cstdint>
#include <cstdio>

namespace cuint {

/// From now on, finds the C++ file streams that the program writes to.
void watchFileStreams();
/// The descriptor is being closed, and so is its stream, if any.
void forgetStream(int Descriptor);

/// Flushes the streams of C, C++ and Fortran. Returns false if one is in
/// another thread's use, or has been moved while it held output. No other
/// thread may be writing to a C++ stream.
bool flushStreams();
/// Flushes the buffers of standard output.
void flushStandardOutput();
/// Returns the bytes that wait in the C library's buffer for standard output.
uint64_t bufferedOutput();
/// Returns the C library's stream on that descriptor, or null.
FILE *streamOf(int Descriptor);
/// Has the C library's streams forget where in their files they are. They must
/// be flushed.
void forgetStreamOffsets();

} // namespace cuint

#endif // CUINT_FILES_STREAMS_H
