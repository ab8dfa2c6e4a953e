#include "files/Streams.h"

#include "support/Algorithms.h"
#include "support/Range.h"

#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <dlfcn.h>
#include <fstream>
#include <iostream>
#include <stdio_ext.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utility>

namespace cuint {

// glibc's list of streams. fflush(nullptr) would wait for a thread that is
// blocked on input.
extern FILE *AllStreams asm("_IO_list_all");
void lockStreamList() asm("_IO_list_lock");
void unlockStreamList() asm("_IO_list_unlock");

namespace {

template <typename Callable> void forEachStream(Callable Visit) {
  lockStreamList();
  for (FILE *Each = AllStreams; Each; Each = Each->_chain)
    Visit(Each);
  unlockStreamList();
}

/// Nothing lists the objects of std::filebuf. But each calls one of two virtual
/// functions before it first holds any output, so those are replaced in the
/// class's table.
struct WatchedBuffer : std::filebuf {
  static int descriptorOf(std::filebuf *Buffer) {
    auto &File = Buffer->*&WatchedBuffer::_M_file;
    return File.is_open() ? File.fd() : -1;
  }
  static bool hasOutput(std::filebuf *Buffer) {
    return (Buffer->*&WatchedBuffer::pptr)() !=
           (Buffer->*&WatchedBuffer::pbase)();
  }
  static auto overflowMember() { return &WatchedBuffer::overflow; }
  static auto putMember() { return &WatchedBuffer::xsputn; }
};

struct KnownBuffer {
  std::atomic<std::filebuf *> Address;
  /// The last that was seen of it was a flush.
  std::atomic<bool> IsFlushed;
};

/// By descriptor. A stream with a higher one is not found.
std::array<KnownBuffer, 1 << 16> FileBuffers;
std::atomic<int> BufferCount{0};
void **FileBufferTable = nullptr;
int (*RealOverflow)(std::filebuf *, int) = nullptr;
std::streamsize (*RealPut)(std::filebuf *, const char *,
                           std::streamsize) = nullptr;

void noteBuffer(std::filebuf *Buffer, bool IsFlush) {
  const int Number = WatchedBuffer::descriptorOf(Buffer);
  if (Number < 0 || static_cast<size_t>(Number) >= FileBuffers.size())
    return;
  FileBuffers[Number].Address.store(Buffer, std::memory_order_relaxed);
  FileBuffers[Number].IsFlushed.store(IsFlush, std::memory_order_relaxed);
  raiseTo(BufferCount, Number + 1);
}

int watchedOverflow(std::filebuf *Buffer, int Character) {
  noteBuffer(Buffer, Character == EOF);
  return RealOverflow(Buffer, Character);
}

std::streamsize watchedPut(std::filebuf *Buffer, const char *Text,
                           std::streamsize Size) {
  noteBuffer(Buffer, false);
  return RealPut(Buffer, Text, Size);
}

template <typename Member, typename Function>
void replaceVirtual(Member Which, Function *&Real, Function *Replacement) {
  // A pointer to a virtual function begins with one more than its offset in the
  // table.
  uint64_t Offset = 0;
  std::memcpy(&Offset, &Which, sizeof Offset);
  void **const Slot = pointerTo<void *>(
      addressOf(static_cast<void *>(FileBufferTable)) + Offset - 1);
  // The page stays writable, since it may hold other data too.
  if (mprotect(pointerTo(addressOf(static_cast<void *>(Slot)) & -getpagesize()),
               1, PROT_READ | PROT_WRITE) == 0)
    Real = reinterpret_cast<Function *>(
        std::exchange(*Slot, reinterpret_cast<void *>(Replacement)));
}

/// A stream that has been moved leaves its old address behind, where there may
/// be anything now.
bool isStillThere(std::filebuf *Buffer, int Number) {
  unsigned char Resident = 0;
  for (const uint64_t Address :
       {addressOf(Buffer), addressOf(Buffer) + sizeof *Buffer - 1})
    if (mincore(pointerTo(Address & -getpagesize()), 1, &Resident) != 0)
      return false;
  return std::memcmp(static_cast<void *>(Buffer),
                     static_cast<void *>(&FileBufferTable),
                     sizeof FileBufferTable) == 0 &&
         WatchedBuffer::descriptorOf(Buffer) == Number;
}

} // namespace

void watchFileStreams() {
  std::filebuf Sample;
  std::memcpy(static_cast<void *>(&FileBufferTable),
              static_cast<void *>(&Sample), sizeof FileBufferTable);
  replaceVirtual(WatchedBuffer::overflowMember(), RealOverflow,
                 watchedOverflow);
  replaceVirtual(WatchedBuffer::putMember(), RealPut, watchedPut);
}

void forgetStream(int Descriptor) {
  if (Descriptor >= 0 && Descriptor < BufferCount)
    FileBuffers[Descriptor].Address = nullptr;
}

void flushStandardOutput() {
  // Otherwise cout has no buffer of its own.
  if (!std::ios::sync_with_stdio() && std::cout.rdbuf())
    std::cout.rdbuf()->pubsync();
  if (bufferedOutput() != 0)
    std::fflush(stdout);
}

uint64_t bufferedOutput() { return __fpending(stdout); }

bool flushStreams() {
  bool IsDone = true;
  for (int Number = 0; Number < BufferCount; ++Number)
    if (std::filebuf *const Buffer = FileBuffers[Number].Address;
        Buffer && !isStillThere(Buffer, Number))
      IsDone &= FileBuffers[Number].IsFlushed;
    else if (Buffer && WatchedBuffer::hasOutput(Buffer))
      Buffer->pubsync();
  static const auto FlushUnit = reinterpret_cast<void (*)(int *)>(
      dlsym(RTLD_DEFAULT, "_gfortran_flush_i4"));
  if (FlushUnit)
    FlushUnit(nullptr);
  flushStandardOutput();
  forEachStream([&](FILE *Each) {
    if (__fpending(Each) == 0 || fileno(Each) < 0)
      return;
    if (ftrylockfile(Each) != 0) {
      IsDone = false;
      return;
    }
    std::fflush(Each);
    funlockfile(Each);
  });
  return IsDone;
}

FILE *streamOf(int Descriptor) {
  FILE *Found = nullptr;
  forEachStream([&](FILE *Each) {
    if (fileno_unlocked(Each) == Descriptor)
      Found = Each;
  });
  return Found;
}

void forgetStreamOffsets() {
  forEachStream([](FILE *Each) {
    if (__fwriting(Each) != 0 && ftrylockfile(Each) == 0) {
      std::fflush(Each);
      funlockfile(Each);
    }
  });
}

} // namespace cuint
