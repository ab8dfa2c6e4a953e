#ifndef CUINT_SUPPORT_TEXT_H
#define CUINT_SUPPORT_TEXT_H

#include "support/Algorithms.h"

#include <initializer_list>
#include <string_view>

namespace cuint {

inline bool startsWithAny(std::string_view Text,
                          std::initializer_list<std::string_view> Prefixes) {
  return anyOf(Prefixes, [&](std::string_view Prefix) {
    return Text.substr(0, Prefix.size()) == Prefix;
  });
}

} // namespace cuint

#endif // CUINT_SUPPORT_TEXT_H
