#include "host/ProgramPipes.h"

#include "host/OwnImports.h"
#include "host/Signals.h"

#include <array>
#include <atomic>
#include <cerrno>
#include <unistd.h>
#include <utility>

namespace cuint {
namespace {

/// Each takes a descriptor first, and returns a number of bytes.
constexpr std::array<std::string_view, 7> ReadCalls{
    "read", "__read_chk", "readv", "recv", "__recv_chk", "recvfrom", "recvmsg"};

using ReadFunction = long(int, long, long, long, long, long);
std::array<ReadFunction *, ReadCalls.size()> RealReadCalls{};
std::atomic<uint64_t> PipeReads{0};

template <size_t Which>
long readWrapper(int From, long Second, long Third, long Fourth, long Fifth,
                 long Sixth) {
  const long Count =
      RealReadCalls[Which](From, Second, Third, Fourth, Fifth, Sixth);
  const int Error = errno;
  if (Count > 0 && isInProgram() && lseek(From, 0, SEEK_CUR) < 0)
    ++PipeReads;
  errno = Error;
  return Count;
}

template <size_t... Which>
constexpr auto readWrappers(std::index_sequence<Which...> /*All*/) {
  return std::array{readWrapper<Which>...};
}

} // namespace

void *wrapperOfReadCall(const char *Import) {
  constexpr auto Wrappers =
      readWrappers(std::make_index_sequence<ReadCalls.size()>());
  for (size_t Index = 0; Index < ReadCalls.size(); ++Index)
    if (Import == ReadCalls[Index])
      return wrapImport(Import, RealReadCalls[Index], Wrappers[Index]);
  return nullptr;
}

uint64_t readsFromPipes() { return PipeReads; }

} // namespace cuint
