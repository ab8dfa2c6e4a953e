// Standard algorithms over whole containers, which C++17 lacks.
#ifndef CUINT_SUPPORT_ALGORITHMS_H
#define CUINT_SUPPORT_ALGORITHMS_H

#include <algorithm>

namespace cuint {

template <typename List, typename Test>
bool anyOf(const List &Items, Test Holds) {
  return std::any_of(Items.begin(), Items.end(), Holds);
}

template <typename T, typename List>
bool isAmong(const T &Item, const List &Items) {
  return std::find(Items.begin(), Items.end(), Item) != Items.end();
}

template <typename List, typename Test> void eraseIf(List &Items, Test Holds) {
  Items.erase(std::remove_if(Items.begin(), Items.end(), Holds), Items.end());
}

/// Returns the last entry of a map whose key is at most Key, or null.
template <typename Map>
const typename Map::value_type *entryAtOrBelow(const Map &Entries,
                                               typename Map::key_type Key) {
  const auto Next = Entries.upper_bound(Key);
  return Next == Entries.begin() ? nullptr : &*std::prev(Next);
}

} // namespace cuint

#endif // CUINT_SUPPORT_ALGORITHMS_H
