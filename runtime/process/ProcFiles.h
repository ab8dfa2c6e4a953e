// Reads the small text files in which the kernel describes the process.
#ifndef CUINT_PROCESS_PROCFILES_H
#define CUINT_PROCESS_PROCFILES_H

#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

namespace cuint {

/// Returns "" if the file cannot be read.
inline std::string contentsOfFile(const std::string &Path) {
  std::ostringstream Text;
  Text << std::ifstream(Path, std::ios::binary).rdbuf();
  return Text.str();
}

/// Whether the kernel says that a mapping or a descriptor has lost its Path.
inline bool isShownAsRemoved(std::string_view Path) {
  constexpr std::string_view Suffix = " (deleted)";
  return Path.size() > Suffix.size() &&
         Path.substr(Path.size() - Suffix.size()) == Suffix;
}

inline std::vector<std::string> wordsOf(const std::string &Text) {
  std::istringstream In(Text);
  return {std::istream_iterator<std::string>(In), {}};
}

inline std::vector<std::string> partsOf(const std::string &Text,
                                        char End = '\n') {
  std::vector<std::string> Parts;
  std::istringstream In(Text);
  for (std::string Part; std::getline(In, Part, End);)
    Parts.push_back(Part);
  return Parts;
}

/// The fields of /proc/self/stat, as they are when this is made.
class OwnStatus {
public:
  OwnStatus() {
    const std::string Text = contentsOfFile("/proc/self/stat");
    Words = wordsOf(Text.substr(Text.rfind(')') + 1));
  }
  /// Number is as in proc(5). The third field follows the process's name, which
  /// may hold any byte.
  uint64_t field(size_t Number) const {
    return std::stoull(Words.at(Number - 3));
  }

private:
  std::vector<std::string> Words;
};

/// Returns 0 if Text lacks the Label.
inline uint64_t numberAfter(const std::string &Text, std::string_view Label,
                            int Base = 10) {
  const size_t Place = Text.find(Label);
  return Place == std::string::npos
             ? 0
             : std::strtoull(&Text[Place + Label.size()], nullptr, Base);
}

} // namespace cuint

#endif // CUINT_PROCESS_PROCFILES_H
