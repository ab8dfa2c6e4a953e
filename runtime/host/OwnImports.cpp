#include "host/OwnImports.h"

#include "host/ObjectFile.h"
#include "host/RuntimeCopies.h"
#include "support/Algorithms.h"
#include "support/Log.h"

#include <dlfcn.h>
#include <map>
#include <mutex>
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

} // namespace

OwnImports importsOf(const dl_phdr_info &Object) {
  std::map<int64_t, uint64_t> Tags;
  OwnImports Result;
  const auto PageOf = [](uint64_t Address) {
    return Address - Address % sysconf(_SC_PAGESIZE);
  };
  for (unsigned Index = 0; Index < Object.dlpi_phnum; ++Index) {
    const Elf64_Phdr &Part = Object.dlpi_phdr[Index];
    const uint64_t Start = Object.dlpi_addr + Part.p_vaddr;
    if (Part.p_type == PT_GNU_RELRO)
      Result.Sealed = {PageOf(Start),
                       PageOf(Start + Part.p_memsz) - PageOf(Start)};
    for (const auto *Tag = pointerTo<Elf64_Dyn>(Start);
         Part.p_type == PT_DYNAMIC && Tag->d_tag != DT_NULL; ++Tag)
      Tags[Tag->d_tag] = Tag->d_un.d_val;
  }
  Result.HasRelocationsInCode = Tags.count(DT_TEXTREL) != 0;
  // glibc has added the object's address to these, and other loaders have not.
  const auto AddressIn = [&](int64_t Tag) {
    return Tags[Tag] + (Tags[Tag] < Object.dlpi_addr ? Object.dlpi_addr : 0);
  };
  const auto *const Symbols = pointerTo<Elf64_Sym>(AddressIn(DT_SYMTAB));
  const auto *const Names = pointerTo<char>(AddressIn(DT_STRTAB));
  Result.Strings = {Names, Tags[DT_STRSZ]};

  for (const auto &[Table, Size] :
       {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
    const auto *const Entries = pointerTo<Elf64_Rela>(AddressIn(Table));
    const size_t Count = Tags[Size] / sizeof(Elf64_Rela);
    for (size_t Index = 0; Index < Count; ++Index) {
      const Elf64_Rela &Entry = Entries[Index];
      const Elf64_Sym &Symbol = Symbols[ELF64_R_SYM(Entry.r_info)];
      if (Symbol.st_shndx == SHN_UNDEF && Symbol.st_name != 0)
        Result.Uses.push_back(
            {Names + Symbol.st_name,
             setsAddress(Entry)
                 ? pointerTo<void *>(Object.dlpi_addr + Entry.r_offset)
                 : nullptr});
    }
  }
  return Result;
}

OwnImports readOwnImports() {
  dl_phdr_info Own{};
  anyLoadedObject([&](const dl_phdr_info &Object) {
    if (isOwnObject(Object.dlpi_name))
      Own = Object;
    return Own.dlpi_phdr != nullptr;
  });
  return importsOf(Own);
}

bool usesAny(const OwnImports &Imports,
             std::initializer_list<std::string_view> Prefixes) {
  return anyOf(Imports.Uses, [&](const OwnImports::Use &Each) {
    return startsWithAny(Each.Name, Prefixes);
  });
}

// An executable that is not PIE answers for its imports with stubs, which lead
// to the wrappers.
void *importedFunction(const char *Name) {
  return dlsym(isOwnObject("") ? RTLD_NEXT : RTLD_DEFAULT, Name);
}

static void setAccess(const Range &Pages, int Access) {
  if (Pages.Size != 0 &&
      mprotect(pointerTo(Pages.Start), Pages.Size, Access) != 0)
    throw Failure("its table of imports cannot be changed");
}

static void redirect(const OwnImports &Imports,
                     const std::function<void *(const char *)> &Choose) {
  for (const auto &[Name, Slot] : Imports.Uses)
    if (void *const Function = Slot ? Choose(Name) : nullptr;
        Function && *Slot != Function) {
      // Two threads may load the same plug-in.
      static std::mutex SealLock;
      const std::lock_guard<std::mutex> Held(SealLock);
      setAccess(Imports.Sealed, PROT_READ | PROT_WRITE);
      *Slot = Function;
      setAccess(Imports.Sealed, PROT_READ);
    }
}

void redirectImports(const std::function<void *(const char *)> &Choose) {
  const OwnImports Own = readOwnImports();
  if (Own.HasRelocationsInCode)
    throw Failure("it has relocations in its code");
  redirect(Own, Choose);
}

void redirectImportsOf(const dl_phdr_info &Object,
                       const std::function<void *(const char *)> &Choose) {
  if (const OwnImports Imports = importsOf(Object);
      !Imports.HasRelocationsInCode)
    redirect(Imports, Choose);
}

void redirectAllImports(const std::function<void *(const char *)> &Choose) {
  std::vector<dl_phdr_info> Objects;
  anyLoadedObject([&](const dl_phdr_info &Object) {
    Objects.push_back(Object);
    return false;
  });
  for (const dl_phdr_info &Object : Objects)
    redirectImportsOf(Object, Choose);
}

} // namespace cuint
