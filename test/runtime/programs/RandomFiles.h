// Seeded changes to files, through each kind of interface. What a step does
// depends only on its seed and on the files, so a rollback that is wrong shows
// in the files that the job leaves.
#pragma once

#include <cstdio>
#include <dlfcn.h>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

class RandomFiles {
public:
  /// All paths are within Folder. The test has put some files there.
  RandomFiles(std::string Folder, uint64_t Seed)
      : Root(std::move(Folder)), Dice(Seed) {}

  void change() {
    const std::string Path = pick(), Other = pick();
    const std::string Text = textAfter(Other);
    std::error_code Ignored;
    switch (below(20)) {
    case 0:
    case 1:
      return withStream(Path, "a", Text);
    case 2:
      return withStream(Path, "w", Text);
    case 3:
      return withStream(Path, "r+", Text);
    case 4:
      std::ofstream(Path, std::ios::app) << Text;
      return;
    case 5:
      std::ofstream(Path) << Text;
      return;
    case 6:
    case 7:
      return withDescriptor(Path, Text);
    case 8:
      return withMapping(Path, Text);
    case 9:
      return withFortran(Path, Text);
    case 10:
      return std::filesystem::resize_file(Path, below(3000), Ignored);
    case 11:
    case 12:
      return std::filesystem::rename(Path, Other, Ignored);
    case 13:
      std::remove(Path.c_str());
      return;
    case 14:
      mkdir(pickFolder().c_str(), 0777);
      return;
    case 15: {
      const std::string From = pickFolder();
      return std::filesystem::rename(From, pickFolder(), Ignored);
    }
    case 16:
      if (const std::string Folder = pickFolder(); below(3) == 0)
        std::filesystem::remove_all(Folder, Ignored);
      return;
    case 17:
      return std::filesystem::create_symlink(name(), Path, Ignored);
    case 18:
      // A rollback makes each name of a symbolic link anew, and so parts them.
      if (!std::filesystem::is_symlink(Path, Ignored))
        std::filesystem::create_hard_link(Path, Other, Ignored);
      return;
    default:
      std::filesystem::copy_file(
          Path, Other, std::filesystem::copy_options::overwrite_existing,
          Ignored);
    }
  }

private:
  uint64_t below(uint64_t Limit) { return Dice() % Limit; }
  std::string name() { return "f" + std::to_string(below(5)); }
  std::string pickFolder() { return Root + "/d" + std::to_string(below(3)); }
  std::string pick() {
    const std::string Folder = below(3) == 0 ? pickFolder() : Root;
    return Folder + "/" + name();
  }

  /// Returns a text that depends on what the file holds.
  std::string textAfter(const std::string &Path) {
    std::ifstream In(Path);
    const std::string Old(std::istreambuf_iterator<char>(In), {});
    std::string Text = std::to_string(std::hash<std::string>()(Old)) + "\n";
    Text.append(below(8) == 0 ? below(150000) : below(200),
                static_cast<char>('a' + below(26)));
    return Text;
  }

  void withStream(const std::string &Path, const char *Mode,
                  const std::string &Text) {
    const long Offset = static_cast<long>(below(100000));
    FILE *const File = std::fopen(Path.c_str(), Mode);
    if (!File)
      return;
    if (*Mode == 'r')
      std::fseek(File, Offset, SEEK_SET);
    std::fputs(Text.c_str(), File);
    std::fclose(File);
  }

  void withDescriptor(const std::string &Path, std::string Text) {
    const int Flags = O_WRONLY | O_CREAT | (below(2) == 0 ? O_EXCL : 0);
    const int First = open(Path.c_str(), Flags, 0666);
    const int File = dup(First);
    close(First);
    const iovec Part{Text.data(), Text.size()};
    const auto Offset = static_cast<off_t>(below(2000));
    [[maybe_unused]] const ssize_t Result =
        below(3) == 0   ? pwrite(File, Text.data(), Text.size(), Offset)
        : below(2) == 0 ? writev(File, &Part, 1)
                        : posix_fallocate(File, 0, Offset + 1);
    close(File);
  }

  void withMapping(const std::string &Path, const std::string &Text) {
    const size_t Size = Text.size() + below(5000);
    const int File = open(Path.c_str(), O_RDWR | O_CREAT, 0666);
    if (File < 0 || ftruncate(File, static_cast<off_t>(Size)) != 0)
      return;
    void *const Bytes =
        mmap(nullptr, Size, PROT_READ | PROT_WRITE, MAP_SHARED, File, 0);
    close(File);
    Text.copy(static_cast<char *>(Bytes) + Size - Text.size(), Text.size());
    munmap(Bytes, Size);
  }

  /// The test builds the library, and the program loads it.
  void withFortran(const std::string &Path, const std::string &Text) {
    using Writer = void(const char *, int, int, int);
    const int How = static_cast<int>(below(3));
    if (auto *Write = reinterpret_cast<Writer *>(dlsym(RTLD_DEFAULT, "put")))
      Write(Path.data(), static_cast<int>(Path.size()), How,
            static_cast<int>(Text.size()) + Text[0]);
  }

  std::string Root;
  std::mt19937_64 Dice;
};
