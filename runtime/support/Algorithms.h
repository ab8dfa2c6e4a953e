// Standard algorithms that C++17 lacks, most of them over whole containers.
#ifndef CUINT_SUPPORT_ALGORITHMS_H
#define CUINT_SUPPORT_ALGORITHMS_H

#include <algorithm>
#include <atomic>
#include <string_view>

namespace cuint {

template <typename List, typename Test>
bool anyOf(const List &Items, Test Holds) {
  return std::any_of(Items.begin(), Items.end(), Holds);
}

template <typename List, typename Test>
bool allOf(const List &Items, Test Holds) {
  return std::all_of(Items.begin(), Items.end(), Holds);
}

template <typename T, typename List>
bool isAmong(const T &Item, const List &Items) {
  return std::find(Items.begin(), Items.end(), Item) != Items.end();
}

template <typename List, typename Test> void eraseIf(List &Items, Test Holds) {
  Items.erase(std::remove_if(Items.begin(), Items.end(), Holds), Items.end());
}

/// Removes each entry of a map whose key and value pass the test.
template <typename Map, typename Test>
void eraseEntriesIf(Map &Entries, Test Holds) {
  for (auto Each = Entries.begin(); Each != Entries.end();)
    Each = Holds(Each->first, Each->second) ? Entries.erase(Each)
                                            : std::next(Each);
}

/// Sorts by what Key returns for each item. Equal items keep their order.
template <typename List, typename Callable>
void sortBy(List &Items, Callable Key) {
  std::stable_sort(Items.begin(), Items.end(),
                   [&](auto &A, auto &B) { return Key(A) < Key(B); });
}

/// Returns the value that a map has for Key, or else Missing.
template <typename Map>
auto valueOr(const Map &Entries, const typename Map::key_type &Key,
             const typename Map::mapped_type &Missing = {}) {
  const auto Found = Entries.find(Key);
  return Found == Entries.end() ? Missing : Found->second;
}

inline bool startsWithAny(std::string_view Text,
                          std::initializer_list<std::string_view> Prefixes) {
  return anyOf(Prefixes, [&](std::string_view Prefix) {
    return Text.substr(0, Prefix.size()) == Prefix;
  });
}

/// Returns the last entry of a map whose key is at most Key, or null.
template <typename Map>
const typename Map::value_type *
entryAtOrBelow(const Map &Entries, const typename Map::key_type &Key) {
  const auto Next = Entries.upper_bound(Key);
  return Next == Entries.begin() ? nullptr : &*std::prev(Next);
}

template <typename T>
void raiseTo(std::atomic<T> &Value, typename std::atomic<T>::value_type Least) {
  for (T Old = Value;
       Old < Least && !Value.compare_exchange_weak(Old, Least);) {
  }
}

} // namespace cuint

#endif // CUINT_SUPPORT_ALGORITHMS_H
