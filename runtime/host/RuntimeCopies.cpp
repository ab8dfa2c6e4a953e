#include "host/RuntimeCopies.h"

#include "host/ObjectFile.h"
#include "support/Log.h"
#include "support/Range.h"

#include <atomic>
#include <cstring>
#include <dlfcn.h>
#include <link.h>
#include <string_view>
#include <sys/auxv.h>

namespace cuint {

/// The active copy's services. It is null in a passive copy.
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

/// The loader is asked once, as this copy starts. Within dl_iterate_phdr or the
/// job's lock, that could deadlock with another thread's dlopen.
link_map *ownObject() {
  static link_map *const Own = [] {
    Dl_info Info;
    link_map *Object = nullptr;
    dladdr1(&Published, &Info, reinterpret_cast<void **>(&Object),
            RTLD_DL_LINKMAP);
    return Object;
  }();
  return Own;
}

/// Returns the Published of the copy in Object, or null if it has no copy.
const decltype(Published) *publishedIn(const dl_phdr_info &Object) {
  for (unsigned Index = 0; Index < Object.dlpi_phnum; ++Index) {
    const auto &Segment = Object.dlpi_phdr[Index];
    if (Segment.p_type != PT_NOTE)
      continue;
    const std::string_view Notes(
        pointerTo<char>(Object.dlpi_addr + Segment.p_vaddr), Segment.p_memsz);
    const size_t At = Notes.find(NoteStart);
    if (At == std::string_view::npos)
      continue;
    const char *Field = &Notes[At + NoteStart.size()];
    int32_t Distance = 0;
    std::memcpy(&Distance, Field, sizeof Distance);
    return reinterpret_cast<const decltype(Published) *>(Field + Distance);
  }
  return nullptr;
}

const Services *findActiveCopy() {
  const Services *Found = nullptr;
  anyLoadedObject([&](const dl_phdr_info &Object) {
    const auto *const Copy = publishedIn(Object);
    Found = Copy ? Copy->load() : nullptr;
    return Found != nullptr;
  });
  return Found;
}

/// The loader would not show the executable to a library that dlmopen loads.
bool executableHasCopy() {
  dl_phdr_info Executable{};
  Executable.dlpi_phdr = pointerTo<Elf64_Phdr>(getauxval(AT_PHDR));
  Executable.dlpi_phnum = getauxval(AT_PHNUM);
  for (unsigned Index = 0; Index < Executable.dlpi_phnum; ++Index)
    if (const auto &Segment = Executable.dlpi_phdr[Index];
        Segment.p_type == PT_PHDR) {
      Executable.dlpi_addr = getauxval(AT_PHDR) - Segment.p_vaddr;
      return publishedIn(Executable) != nullptr;
    }
  return false;
}

/// Returns null if the library's copy can be the active one.
const char *whyLibraryIsPassive(link_map *Own) {
  // There it has a C library of its own, and sees no other part of the program.
  if (Lmid_t Space = LM_ID_BASE;
      dlinfo(Own, RTLD_DI_LMID, &Space) != 0 || Space != LM_ID_BASE)
    return "it was loaded by dlmopen; use dlopen";
  // The name is in its imports, or in the CUDA runtime that is linked into it.
  const std::optional<bool> ExecutableUsesCuda =
      ObjectFile(imageOfExecutable()).contains("cudaFree");
  if (!ExecutableUsesCuda)
    return "the executable's file cannot be read to see whether it uses CUDA";
  // The executable has a copy that comes first, or else it could not free this
  // one's memory.
  if (*ExecutableUsesCuda)
    return "the executable uses CUDA too; link all CUDA code into the "
           "executable or into one library";
  if (findActiveCopy())
    return "another shared library is protected already; link all CUDA code "
           "into the executable or into one library";
  // The job's threads and handlers must outlive any dlclose.
  if (!dlopen(Own->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
    return "it cannot be kept loaded; link its code into the executable";
  return nullptr;
}

} // namespace

bool becomeActive(const Services &Offered) {
  if (link_map *Own = ownObject(); Own && *Own->l_name != '\0')
    WhyPassive = whyLibraryIsPassive(Own);
  if (!WhyPassive)
    Published = &Offered;
  return WhyPassive == nullptr;
}

const Services *otherActiveCopy() {
  return WhyPassive ? findActiveCopy() : nullptr;
}

const char *whyNoCopyIsActive() {
  return findActiveCopy() || executableHasCopy() ? nullptr : WhyPassive;
}

void warnIfPassive() {
  if (WhyPassive)
    warn("the kernels of " + inQuotes(ownObject()->l_name) +
         " run unprotected: " + WhyPassive);
}

bool hasRuntimeCopy(const dl_phdr_info &Object) {
  return publishedIn(Object) != nullptr;
}

bool isOwnObject(const char *Path) {
  const link_map *Own = ownObject();
  return Own != nullptr && std::strcmp(Own->l_name, Path) == 0;
}

} // namespace cuint
