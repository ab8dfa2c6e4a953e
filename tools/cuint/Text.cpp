#include "Text.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>

namespace cuint::tool {
namespace {

std::string withUnit(double Value, int Decimals, const char *Unit) {
  std::array<char, 64> Text{};
  std::snprintf(Text.data(), Text.size(), "%.*f %s", Decimals, Value, Unit);
  return Text.data();
}

} // namespace

Problem systemProblem(const std::string &Action) {
  const std::string Reason = std::strerror(errno);
  return Problem{"cannot " + Action + ": " + Reason};
}

std::string describeTime(double Seconds) {
  return Seconds < 0.1 ? withUnit(Seconds * 1e3, 0, "ms")
                       : withUnit(Seconds, 2, "s");
}

std::string describeSpan(double Seconds) {
  const auto Whole =
      static_cast<uint64_t>(std::clamp(Seconds + 0.5, 0.0, 1e15));
  const auto Pair = [](uint64_t Large, const char *Unit, uint64_t Small,
                       const char *Next) {
    return std::to_string(Large) + Unit + (Small < 10 ? "0" : "") +
           std::to_string(Small) + Next;
  };
  return Seconds < 10   ? withUnit(Seconds, 1, "s")
         : Whole < 60   ? std::to_string(Whole) + " s"
         : Whole < 3600 ? Pair(Whole / 60, " min ", Whole % 60, " s")
                        : Pair(Whole / 3600, " h ", Whole / 60 % 60, " min");
}

std::string describeBytes(uint64_t Bytes) {
  constexpr std::array Units{"B", "KiB", "MiB", "GiB", "TiB"};
  double Value = Bytes;
  size_t Unit = 0;
  for (; Value >= 1024 && Unit + 1 < Units.size(); ++Unit)
    Value /= 1024;
  return withUnit(Value, Unit == 0 ? 0 : 1, Units[Unit]);
}

std::string countOf(uint64_t Count, const std::string &Noun) {
  return std::to_string(Count) + " " + Noun + (Count == 1 ? "" : "s");
}

std::string inQuotes(std::string_view Text) {
  return "'" + std::string(Text) + "'";
}

std::string printable(std::string Text) {
  for (char &Letter : Text)
    if (static_cast<unsigned char>(Letter) < ' ' || Letter == 0x7f)
      Letter = '?';
  return Text;
}

int print(const std::string &Text, int Status) {
  if (std::fputs(Text.c_str(), stdout) < 0 || std::fflush(stdout) != 0)
    throw systemProblem("write to standard output");
  return Status;
}

int complain(const std::string &Text) {
  std::fprintf(stderr, "cuint: %s\n", printable(Text).c_str());
  return 1;
}

std::string excerpt(std::string_view Text, size_t Focus) {
  constexpr size_t Width = 100;
  if (!Text.empty() && Text.back() == '\n')
    Text.remove_suffix(1);
  const size_t From = Focus < Width ? 0 : Focus - Width / 2;
  std::string Shown = From == 0 ? "" : "...";
  for (const char Letter : Text.substr(From, Width))
    Shown += Letter >= ' ' && Letter <= '~' ? Letter
             : Letter == '\t'               ? ' '
                                            : '?';
  return From + Width < Text.size() ? Shown + "..." : Shown;
}

} // namespace cuint::tool
