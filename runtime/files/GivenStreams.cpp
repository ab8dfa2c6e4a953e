#include "files/GivenStreams.h"

#include "host/LastingDescriptors.h"
#include "support/Log.h"

#include <array>
#include <unistd.h>
#include <utility>

namespace cuint {
namespace {

std::array<int, 2> GivenStreams{STDOUT_FILENO, STDERR_FILENO};

void replaceGivenStreams(int Output, int Errors) {
  setLogDescriptor(Errors);
  for (const int Earlier : std::exchange(GivenStreams, {Output, Errors}))
    if (Earlier > STDERR_FILENO)
      closeLasting(Earlier);
}

} // namespace

void keepGivenStreams(int Output, int Errors) {
  replaceGivenStreams(makeLasting(Output), makeLasting(Errors));
}

void dropGivenStreams() { replaceGivenStreams(STDOUT_FILENO, STDERR_FILENO); }

int givenStream(int Which) { return GivenStreams[Which - STDOUT_FILENO]; }

} // namespace cuint
