// The process's memory at one instant, as a source of blobs. The job goes on
// while it is searched and written.
#ifndef CUINT_PROCESS_MEMORYSNAPSHOT_H
#define CUINT_PROCESS_MEMORYSNAPSHOT_H

#include "process/ForkedCopy.h"
#include "process/MemoryMap.h"
#include "store/BlobWriter.h"

#include <map>
#include <memory>

namespace cuint {

/// Members throw Failure.
class MemorySnapshot final : public BlobSource {
public:
  /// The program's threads must be held from here until settle() has returned.
  /// The contents of Scratch do not matter.
  explicit MemorySnapshot(const Range &Scratch);

  /// Is called while no other thread runs; see ForkedCopy::take().
  void take() { Copy.take(); }
  /// Copies what the child does not keep, which is shared memory.
  void settle();
  /// Gives back the advice that would have kept memory from the child.
  void restoreAdvice() const;

  /// Lists the mappings, and adds a blob for each of their windows.
  std::vector<SavedMapping> addTo(BlobWriter &Out);

  void fetch(const std::vector<Range> &Pieces, char *Slot) override;
  Digest contentOf(std::string_view Bytes) const override {
    return digestOf(Bytes);
  }
  void prepare(uint64_t /*Most*/) override {}
  std::vector<uint64_t> setAside(const std::vector<Range> &Pieces) override;
  void release() noexcept override {}

private:
  struct Unmap {
    uint64_t Size;
    void operator()(char *Start) const;
  };

  void readPages(const Range &Pages, bool IsReadable, char *Out);
  /// Lists the pages that may be the mapping's own.
  std::vector<PageWindow> candidatesIn(const FoundMapping &Found,
                                       int PageMap) const;

  const Range Ignored;
  ForkedCopy Copy;
  /// As they were just before the copy, and in it.
  std::vector<FoundMapping> Before;
  std::vector<FoundMapping> Mappings;
  /// The copies of shared mappings, by where those start.
  std::map<uint64_t, std::unique_ptr<char, Unmap>> Shared;
  /// A piece's start is its index here.
  std::vector<PageWindow> Stored;
};

} // namespace cuint

#endif // CUINT_PROCESS_MEMORYSNAPSHOT_H
