// A job that does little but write. With "small" it makes 100,000 files of 100
// bytes in the folder that is named second. With "large" it appends 10 GiB to
// one, in records of 4 KiB. Each has a launch for every thousandth part.
#include "Common.cuh"

#include <string>
#include <vector>

__global__ void advance(unsigned *Value) { *Value = *Value * 31 + 7; }

static void append(const std::string &Path, const char *Mode, size_t Size,
                   long Count) {
  static const std::vector<char> Record(4096, 'x');
  FILE *const File = std::fopen(Path.c_str(), Mode);
  for (long Each = 0; File && Each < Count; ++Each)
    std::fwrite(Record.data(), 1, Size, File);
  if (!File || std::ferror(File) != 0 || std::fclose(File) != 0)
    std::exit(1);
}

int main(int, char **Words) {
  const bool IsSmall = std::string(Words[1]) == "small";
  const std::string Folder = Words[2];
  unsigned *const Value = deviceZeros<unsigned>(1);
  advance<<<1, 1>>>(Value);
  check(cudaDeviceSynchronize());
  printTime("writing", [&] {
    for (int Part = 0; Part < 1000; ++Part) {
      advance<<<1, 1>>>(Value);
      for (int Each = 0; IsSmall && Each < 100; ++Each)
        append(Folder + "/" + std::to_string(Part * 100 + Each), "w", 100, 1);
      if (!IsSmall)
        append(Folder + "/log", "a", 4096, 2622);
    }
  });
  printResult(download(Value));
}
