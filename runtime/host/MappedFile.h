// A file of the runtime's that is mapped into memory. A store to it costs no
// system call, and outlives a kill.
#ifndef CUINT_HOST_MAPPEDFILE_H
#define CUINT_HOST_MAPPEDFILE_H

#include <atomic>
#include <cstdint>
#include <string>

namespace cuint {

class MappedFile {
public:
  /// Reserves the addresses now, so that the program's own mappings do not
  /// depend on whether a file is ever mapped. Throws Failure.
  explicit MappedFile(uint64_t MostBytes);
  MappedFile(const MappedFile &) = delete;
  MappedFile &operator=(const MappedFile &) = delete;
  ~MappedFile();

  /// Maps that file in place of the last, and takes over its descriptor. Throws
  /// Failure.
  void map(int Descriptor);
  /// Closes the file. The memory stays, and reads as zeros.
  void unmap();

  /// False if no file is mapped, or if it has failed and been replaced by
  /// zeros.
  bool isMapped() const { return File >= 0 && !HasFaulted; }
  int descriptor() const { return File; }
  char *data() const { return Start; }
  uint64_t capacity() const { return Capacity; }

  /// Whether Address lies in any such mapping.
  static bool covers(uint64_t Address);

  /// Is called for SIGBUS, which a file that has gone or a full disk can raise.
  /// Returns true if Address is in such a mapping, and the access can be
  /// repeated.
  static bool absorbFault(const void *Address);

private:
  char *Start;
  const uint64_t Capacity;
  std::atomic<int> File{-1};
  std::atomic<bool> HasFaulted{false};
};

} // namespace cuint

#endif // CUINT_HOST_MAPPEDFILE_H
