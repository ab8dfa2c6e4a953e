// What the executable or library with this copy of the runtime takes from
// shared libraries. It is read from memory, so the file need not be readable.
#ifndef CUINT_HOST_OWNIMPORTS_H
#define CUINT_HOST_OWNIMPORTS_H

#include "support/Range.h"

#include <functional>
#include <link.h>
#include <string_view>
#include <vector>

namespace cuint {

struct OwnImports {
  struct Use {
    const char *Name;
    /// Where the loader puts the symbol's address; null for other relocations.
    void **Slot;
  };
  std::vector<Use> Uses;
  /// The names of the object's symbols, and of the libraries that it needs.
  std::string_view Strings;
  /// What the loader has made read-only after its own changes.
  Range Sealed{};
  bool HasRelocationsInCode = false;
};

OwnImports readOwnImports();
/// The same for another object.
OwnImports importsOf(const dl_phdr_info &Object);

/// Whether the name of one of the Imports starts with one of those.
bool usesAny(const OwnImports &Imports,
             std::initializer_list<std::string_view> Prefixes);

/// Returns the function that an import of that Name stands for, or null.
void *importedFunction(const char *Name);

/// Makes Real the function that the import stands for, and returns Wrapper.
/// Returns null if no loaded library defines it.
template <typename Function>
void *wrapImport(const char *Name, Function *&Real, Function *Wrapper) {
  if (!Real)
    Real = reinterpret_cast<Function *>(importedFunction(Name));
  return Real ? reinterpret_cast<void *>(Wrapper) : nullptr;
}

/// Redirects each import to the function that Choose gives for its name, unless
/// that is null. Unlike --wrap, this changes nothing about the link, so it
/// suits functions that a program may take from an archive. No other thread may
/// be running. Throws Failure.
void redirectImports(const std::function<void *(const char *)> &Choose);

/// Does that for another object, unless it has relocations in its code.
void redirectImportsOf(const dl_phdr_info &Object,
                       const std::function<void *(const char *)> &Choose);

/// Does that for all loaded objects that have no relocations in their code. No
/// other thread may be in the loader.
void redirectAllImports(const std::function<void *(const char *)> &Choose);

} // namespace cuint

#endif // CUINT_HOST_OWNIMPORTS_H
