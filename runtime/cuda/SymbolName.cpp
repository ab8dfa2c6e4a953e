#include "cuda/SymbolName.h"

#include <cstdlib>
#include <cxxabi.h>
#include <memory>
#include <string_view>

namespace cuint {
namespace {

/// Drops the bracketed group that ends Text, if one does.
std::string dropLastGroup(const std::string &Text, char Open, char Close) {
  if (Text.empty() || Text.back() != Close)
    return Text;
  int Depth = 0;
  for (size_t Index = Text.size(); Index-- > 0;) {
    Depth += (Text[Index] == Close ? 1 : 0) - (Text[Index] == Open ? 1 : 0);
    if (Depth == 0)
      return Text.substr(0, Index);
  }
  return Text;
}

} // namespace

std::string withoutFilePrefix(std::string Symbol) {
  // Under -rdc: __nv_static_<length>_<module id>_<symbol>.
  constexpr std::string_view Static = "__nv_static_";
  if (Symbol.compare(0, Static.size(), Static) == 0) {
    char *End = nullptr;
    const size_t Length = std::strtoul(&Symbol[Static.size()], &End, 10);
    Symbol.erase(0, End - Symbol.data() + Length + 2);
  }
  return Symbol;
}

std::string signatureOf(std::string Symbol) {
  Symbol = withoutFilePrefix(Symbol);
  if (Symbol.compare(0, 2, "_Z") != 0)
    return Symbol;
  const std::unique_ptr<char, void (*)(void *)> Demangled(
      abi::__cxa_demangle(Symbol.c_str(), nullptr, nullptr, nullptr),
      std::free);
  if (!Demangled)
    return Symbol;

  // nvcc puts what has internal linkage in a namespace named after the file.
  std::string Text = Demangled.get();
  for (size_t At = Text.find("_INTERNAL_"); At != std::string::npos;
       At = Text.find("_INTERNAL_", At)) {
    const size_t End = Text.find("::", At);
    const bool StartsName =
        At == 0 ||
        (std::isalnum(static_cast<unsigned char>(Text[At - 1])) == 0);
    if (StartsName && End != std::string::npos)
      Text.erase(At, End + 2 - At);
    else
      ++At;
  }
  return Text;
}

std::string instanceOf(const std::string &Signature) {
  constexpr std::string_view Returns = "void ";
  std::string Text = dropLastGroup(Signature, '(', ')');
  if (Text.compare(0, Returns.size(), Returns) == 0)
    Text.erase(0, Returns.size());
  return Text;
}

std::string templateOf(const std::string &Signature) {
  return dropLastGroup(instanceOf(Signature), '<', '>');
}

} // namespace cuint
