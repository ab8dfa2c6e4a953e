#include "control/Copies.h"

#include "support/Driver.h"
#include "support/Log.h"

#include <array>
#include <atomic>
#include <cstring>
#include <dlfcn.h>
#include <fstream>
#include <link.h>
#include <string_view>

namespace cuint {

/// Set in the active copy.
std::atomic<const Services *> Published asm("cuint_published")
    __attribute__((used));

// Copies find each other by an ELF note that holds the distance to that
// variable. A symbol would not do: executables and Python modules hide theirs.
asm(R"(
  .pushsection .note.cuint, "a", @note
  .balign 4
  .long 6, 4, 1
  .asciz "cuint"
  .balign 4
  .long cuint_published - .
  .popsection
)");

namespace {

constexpr std::string_view NoteStart{"\6\0\0\0\4\0\0\0\1\0\0\0cuint\0\0\0", 20};

const char *WhyPassive = nullptr;

const link_map *ownObject() {
  Dl_info Info;
  link_map *Object = nullptr;
  dladdr1(&Published, &Info, reinterpret_cast<void **>(&Object),
          RTLD_DL_LINKMAP);
  return Object;
}

const Services *findActiveCopy() {
  const Services *Found = nullptr;
  const auto Examine = [](dl_phdr_info *Object, size_t, void *Result) {
    for (unsigned Index = 0; Index < Object->dlpi_phnum; ++Index) {
      const auto &Segment = Object->dlpi_phdr[Index];
      if (Segment.p_type != PT_NOTE)
        continue;
      const std::string_view Notes(static_cast<const char *>(pointerTo(
                                       Object->dlpi_addr + Segment.p_vaddr)),
                                   Segment.p_memsz);
      const size_t At = Notes.find(NoteStart);
      if (At == std::string_view::npos)
        continue;
      const char *Field = &Notes[At + NoteStart.size()];
      int32_t Distance = 0;
      std::memcpy(&Distance, Field, sizeof Distance);
      if (const Services *Theirs =
              *reinterpret_cast<const decltype(Published) *>(Field + Distance))
        *static_cast<const Services **>(Result) = Theirs;
    }
    return 0;
  };
  dl_iterate_phdr(Examine, static_cast<void *>(&Found));
  return Found;
}

/// The name is in its imports, or in the CUDA runtime that is linked into it.
bool executableUsesCuda() {
  constexpr std::string_view Name = "cudaFree";
  std::ifstream File("/proc/self/exe", std::ios::binary);
  if (!File)
    return true;
  std::string Window;
  std::array<char, 1 << 14> Block;
  while (File.read(Block.data(), Block.size()).gcount() != 0) {
    Window.erase(0, Window.size() - std::min(Window.size(), Name.size()));
    Window.append(Block.data(), File.gcount());
    if (Window.find(Name) != std::string::npos)
      return true;
  }
  return false;
}

} // namespace

bool becomeActive(const Services &Offered) {
  if (const link_map *Own = ownObject(); Own && *Own->l_name != '\0') {
    // The executable has a copy that comes first, or else it could not free
    // this one's memory.
    if (executableUsesCuda())
      WhyPassive = "the executable uses CUDA too";
    else if (findActiveCopy())
      WhyPassive = "another shared library is protected already";
    // The job's threads and handlers must outlive any dlclose.
    else if (!dlopen(Own->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
      WhyPassive = "it cannot be kept loaded";
  }
  if (!WhyPassive)
    Published = &Offered;
  return WhyPassive == nullptr;
}

const Services *otherActiveCopy() {
  return WhyPassive ? findActiveCopy() : nullptr;
}

void warnIfPassive() {
  if (WhyPassive)
    warnOnce("the kernels of " + inQuotes(ownObject()->l_name) +
             " run unprotected: " + WhyPassive +
             "; link all CUDA code into the executable or into one library");
}

bool isOwnObject(const char *Path) {
  const link_map *Own = ownObject();
  return Own != nullptr && std::strcmp(Own->l_name, Path) == 0;
}

} // namespace cuint
