#include "host/ObjectFile.h"

#include "host/Mappings.h"
#include "support/Algorithms.h"
#include "support/Range.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <set>
#include <sys/auxv.h>
#include <utility>

namespace cuint {
namespace {

template <typename T> std::vector<T> asTable(const std::string &Bytes) {
  std::vector<T> Table(Bytes.size() / sizeof(T));
  if (!Table.empty())
    std::memcpy(Table.data(), Bytes.data(), Table.size() * sizeof(T));
  return Table;
}

} // namespace

std::optional<dl_phdr_info> objectAt(uint64_t Address) {
  std::optional<dl_phdr_info> Found;
  anyLoadedObject([&](const dl_phdr_info &Object) {
    if (holds(extentOf(Object), Address))
      Found = Object;
    return Found.has_value();
  });
  return Found;
}

Range extentOf(const dl_phdr_info &Object) {
  uint64_t Start = UINT64_MAX;
  uint64_t End = 0;
  for (unsigned Index = 0; Index < Object.dlpi_phnum; ++Index)
    if (const Elf64_Phdr &Part = Object.dlpi_phdr[Index];
        Part.p_type == PT_LOAD) {
      Start = std::min(Start, Part.p_vaddr);
      End = std::max(End, Part.p_vaddr + Part.p_memsz);
    }
  return {Object.dlpi_addr + Start, End - Start};
}

ObjectImage imageOf(const dl_phdr_info &Object) {
  ObjectImage Image;
  Image.Path = Object.dlpi_name;
  Image.Headers.assign(reinterpret_cast<const char *>(Object.dlpi_phdr),
                       Object.dlpi_phnum * sizeof(Elf64_Phdr));
  const auto Parts = asTable<Elf64_Phdr>(Image.Headers);
  for (const Elf64_Phdr &Part : Parts) {
    if (Part.p_type != PT_LOAD)
      continue;
    if (Image.Address == 0)
      Image.Address = Object.dlpi_addr + Part.p_vaddr;
    for (const Elf64_Phdr &Note : Parts)
      if (Note.p_type == PT_NOTE && (Part.p_flags & PF_R) != 0 &&
          holds({Part.p_vaddr, Part.p_filesz}, {Note.p_vaddr, Note.p_filesz}))
        Image.Notes[Part.p_offset + Note.p_vaddr - Part.p_vaddr].assign(
            pointerTo<char>(Object.dlpi_addr + Note.p_vaddr), Note.p_filesz);
  }
  return Image;
}

static bool hasBuildId(const ObjectImage &Image) {
  // The note's type and its owner.
  constexpr std::string_view Tag{"\3\0\0\0GNU\0", 8};
  return anyOf(Image.Notes, [&](const auto &Note) {
    return Note.second.find(Tag) != std::string::npos;
  });
}

std::vector<ObjectImage> imagesIfChanged() {
  static uint64_t Loads = 0;
  static uint64_t Unloads = 0;
  dl_phdr_info Last{};
  std::vector<ObjectImage> Images;
  anyLoadedObject([&](const dl_phdr_info &Object) {
    Last = Object;
    if (Object.dlpi_adds == Loads)
      return true;
    // The kernel's own library has no file.
    if (ObjectImage Image = imageOf(Object);
        Image.Address != getauxval(AT_SYSINFO_EHDR))
      Images.push_back(std::move(Image));
    return false;
  });
  if (Images.empty())
    return {};
  // The loader appends to its list.
  uint64_t New = Last.dlpi_adds - std::exchange(Loads, Last.dlpi_adds);
  if (std::exchange(Unloads, Last.dlpi_subs) != Last.dlpi_subs)
    for (auto At = Images.rbegin(); At != Images.rend() && New-- != 0; ++At)
      At->MayBeReplacement = !hasBuildId(*At);
  return Images;
}

ObjectImage imageOfExecutable() {
  ObjectImage Image;
  anyLoadedObject([&](const dl_phdr_info &First) {
    Image = imageOf(First);
    return true;
  });
  return Image;
}

ObjectFile::ObjectFile(const ObjectImage &Image) {
  const std::string Named = Image.Path.empty() ? "/proc/self/exe" : Image.Path;
  if (hasBuildId(Image) && tryFile(Named, Image))
    return;
  // Without a build ID, another file of that name could have the same headers.
  const std::string Mapped = fileMappedAt(Image.Address);
  const bool TrustsName =
      Image.Path.empty() || Mapped.find(" (deleted)") == std::string::npos;
  if (!tryFile(Mapped, Image) && !(TrustsName && tryFile(Named, Image)))
    Size = 0;
}

bool ObjectFile::tryFile(const std::string &Path, const ObjectImage &Image) {
  File = std::ifstream(Path, std::ios::binary | std::ios::ate);
  Size = std::max<std::streamoff>(File.tellg(), 0);
  const auto Start = asTable<Elf64_Ehdr>(bytesAt(0, sizeof(Elf64_Ehdr)));
  if (Start.empty())
    return false;
  const Elf64_Ehdr &Header = Start.front();
  if (bytesAt(Header.e_phoff, Image.Headers.size()) != Image.Headers)
    return false;
  for (const auto &[Offset, Bytes] : Image.Notes)
    if (bytesAt(Offset, Bytes.size()) != Bytes)
      return false;

  const auto Table = asTable<Elf64_Shdr>(
      bytesAt(Header.e_shoff, Header.e_shnum * sizeof(Elf64_Shdr)));
  const std::string Names = Header.e_shstrndx < Table.size()
                                ? contents(Table[Header.e_shstrndx])
                                : "";
  for (const Elf64_Shdr &Section : Table)
    if (Section.sh_name < Names.size())
      Sections.emplace(&Names[Section.sh_name], Section);
  return true;
}

std::string ObjectFile::bytesAt(uint64_t Offset, uint64_t Count) {
  if (!holds({0, Size}, {Offset, Count}))
    return "";
  std::string Bytes(Count, '\0');
  File.seekg(static_cast<std::streamoff>(Offset));
  if (File.read(Bytes.data(), static_cast<std::streamsize>(Count)))
    return Bytes;
  Size = 0;
  return "";
}

std::string ObjectFile::contents(const Elf64_Shdr &Section) {
  return bytesAt(Section.sh_offset, Section.sh_size);
}

bool ObjectFile::anyPieceOf(uint64_t Offset, uint64_t Count,
                            const Test &Holds) {
  constexpr uint64_t PieceSize = 1 << 16;
  for (uint64_t At = 0; At < std::min(Count, Size); At += PieceSize)
    if (Holds(bytesAt(Offset + At, std::min(PieceSize + 64, Count - At))))
      return true;
  return false;
}

bool ObjectFile::anyPiece(const char *Section, const Test &Holds) {
  const auto Found = Sections.find(Section);
  return Found != Sections.end() &&
         anyPieceOf(Found->second.sh_offset, Found->second.sh_size, Holds);
}

std::optional<bool> ObjectFile::contains(std::string_view Name) {
  const auto HasName = [&](std::string_view Piece) {
    return Piece.find(Name) != std::string_view::npos;
  };
  const bool Found = anyPieceOf(0, Size, HasName);
  return Size == 0 ? std::nullopt : std::optional(Found);
}

bool ObjectFile::anySymbol(bool IsDefined, const Test &Holds) {
  if (!hasSection(".dynsym") || !hasSection(".dynstr"))
    return false;
  const std::string Names = contents(Sections.at(".dynstr"));
  const auto Symbols = asTable<Elf64_Sym>(contents(Sections.at(".dynsym")));
  return anyOf(Symbols, [&](const auto &Symbol) {
    return (Symbol.st_shndx != SHN_UNDEF) == IsDefined &&
           Symbol.st_name < Names.size() && Holds(&Names[Symbol.st_name]);
  });
}

std::vector<Range> ObjectFile::data() const {
  std::vector<Range> Found;
  for (const char *Name : {".data", ".bss", ".ldata", ".lbss"})
    if (const Elf64_Shdr Section = valueOr(Sections, Name);
        Section.sh_size != 0)
      Found.push_back({Section.sh_addr, Section.sh_size});
  return Found;
}

std::vector<ObjectFile::Variable> ObjectFile::variables() {
  std::set<uint64_t> Copies;
  for (const Elf64_Rela &Entry :
       asTable<Elf64_Rela>(contents(valueOr(Sections, ".rela.dyn"))))
    if (ELF64_R_TYPE(Entry.r_info) == R_X86_64_COPY)
      Copies.insert(Entry.r_offset);
  const auto IsWritable = [Data = data()](uint64_t Address) {
    return anyOf(Data, [&](const Range &Each) { return holds(Each, Address); });
  };
  const std::string Names = contents(valueOr(Sections, ".strtab"));
  std::vector<Variable> Found;
  for (const Elf64_Sym &Each :
       asTable<Elf64_Sym>(contents(valueOr(Sections, ".symtab"))))
    if (const int Type = ELF64_ST_TYPE(Each.st_info);
        Each.st_shndx != SHN_UNDEF && Each.st_name < Names.size() &&
        (Type == STT_TLS || (Type == STT_OBJECT && IsWritable(Each.st_value) &&
                             Copies.count(Each.st_value) == 0)))
      Found.push_back(
          {&Names[Each.st_name], Each.st_value, Each.st_size, Type == STT_TLS});
  return Found;
}

} // namespace cuint
