#include "intercept/Imports.h"

#include "control/Copies.h"
#include "memory/Range.h"
#include "support/Driver.h"
#include "support/Log.h"

#include <link.h>
#include <map>
#include <sys/mman.h>
#include <unistd.h>

namespace cuint {
namespace {

bool setsAddress(const Elf64_Rela &Entry) {
  const uint64_t Type = ELF64_R_TYPE(Entry.r_info);
#ifdef __aarch64__
  return Type == R_AARCH64_JUMP_SLOT || Type == R_AARCH64_GLOB_DAT ||
         Type == R_AARCH64_ABS64;
#else
  return Type == R_X86_64_JUMP_SLOT || Type == R_X86_64_GLOB_DAT ||
         Type == R_X86_64_64;
#endif
}

void setAccess(const Range &Pages, int Access) {
  if (Pages.Size != 0 &&
      mprotect(pointerTo(Pages.Start), Pages.Size, Access) != 0)
    throw Failure("its table of imports cannot be changed");
}

} // namespace

void redirectImports(const std::function<void *(const char *)> &Choose) {
  dl_phdr_info Own{};
  dl_iterate_phdr(
      [](dl_phdr_info *Object, size_t, void *Found) {
        if (!isOwnObject(Object->dlpi_name))
          return 0;
        *static_cast<dl_phdr_info *>(Found) = *Object;
        return 1;
      },
      &Own);

  std::map<int64_t, uint64_t> Tags;
  // What the loader has made read-only after its own changes.
  Range Sealed{};
  const auto PageOf = [](uint64_t Address) {
    return Address - Address % sysconf(_SC_PAGESIZE);
  };
  for (unsigned Index = 0; Index < Own.dlpi_phnum; ++Index) {
    const Elf64_Phdr &Part = Own.dlpi_phdr[Index];
    const uint64_t Start = Own.dlpi_addr + Part.p_vaddr;
    if (Part.p_type == PT_GNU_RELRO)
      Sealed = {PageOf(Start), PageOf(Start + Part.p_memsz) - PageOf(Start)};
    for (const auto *Tag = pointerTo<Elf64_Dyn>(Start);
         Part.p_type == PT_DYNAMIC && Tag->d_tag != DT_NULL; ++Tag)
      Tags[Tag->d_tag] = Tag->d_un.d_val;
  }
  if (Tags.count(DT_TEXTREL) != 0)
    throw Failure("it has relocations in its code");
  // glibc has added the object's address to these, and other loaders have not.
  const auto AddressIn = [&](int64_t Tag) {
    return Tags[Tag] + (Tags[Tag] < Own.dlpi_addr ? Own.dlpi_addr : 0);
  };
  const auto *const Symbols = pointerTo<Elf64_Sym>(AddressIn(DT_SYMTAB));
  const auto *const Names = pointerTo<char>(AddressIn(DT_STRTAB));

  setAccess(Sealed, PROT_READ | PROT_WRITE);
  for (const auto &[Table, Size] :
       {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)})
    for (size_t Index = 0; Index < Tags[Size] / sizeof(Elf64_Rela); ++Index) {
      const Elf64_Rela &Entry = pointerTo<Elf64_Rela>(AddressIn(Table))[Index];
      const Elf64_Sym &Symbol = Symbols[ELF64_R_SYM(Entry.r_info)];
      if (void *const Function =
              setsAddress(Entry) && Symbol.st_shndx == SHN_UNDEF
                  ? Choose(Names + Symbol.st_name)
                  : nullptr)
        *pointerTo<void *>(Own.dlpi_addr + Entry.r_offset) = Function;
    }
  setAccess(Sealed, PROT_READ);
}

} // namespace cuint
