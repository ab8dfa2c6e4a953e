// The process's memory mappings, from /proc.
#ifndef CUINT_HOST_MAPPINGS_H
#define CUINT_HOST_MAPPINGS_H

#include <cstdint>
#include <fstream>
#include <string>

namespace cuint {

/// Calls Visit with each mapping's start, its end, and the rest of its line
/// from the permissions on. Returns false if the list cannot be read.
template <typename Callable> bool forEachMapping(Callable Visit) {
  std::ifstream Maps("/proc/self/maps");
  for (std::string Line; std::getline(Maps, Line);) {
    char *Rest = nullptr;
    const uint64_t Start = std::strtoull(Line.c_str(), &Rest, 16);
    const uint64_t End = std::strtoull(Rest + 1, &Rest, 16);
    Visit(Start, End, std::string_view(Rest + 1));
  }
  return Maps.is_open();
}

/// Returns the kernel's name for the file, which holds in any working
/// directory, or "" if no file is mapped there.
inline std::string fileMappedAt(uint64_t Address) {
  std::string Path;
  forEachMapping([&](uint64_t Start, uint64_t End, std::string_view Rest) {
    if (Start <= Address && Address < End)
      Path = Rest.substr(std::min(Rest.find('/'), Rest.size()));
  });
  return Path;
}

} // namespace cuint

#endif // CUINT_HOST_MAPPINGS_H
