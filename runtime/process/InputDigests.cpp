#include "process/InputDigests.h"

#include "files/Disk.h"
#include "host/ObjectFile.h"
#include "process/ProcFiles.h"
#include "support/Algorithms.h"

#include <cstring>
#include <fcntl.h>
#include <unistd.h>

namespace cuint {

constexpr size_t DigestBlock = 64 << 10;

std::string withoutLinks(const std::string &Path) {
  std::error_code Ignored;
  return std::filesystem::weakly_canonical(Path, Ignored);
}

Digest digestOfArguments() {
  const std::string Words = contentsOfFile("/proc/self/cmdline");
  return digestOf(Words.substr(std::min(Words.find('\0'), Words.size())));
}

std::vector<std::string> currentEnvironment() {
  std::vector<std::string> All;
  for (char **Each = environ; Each && *Each; ++Each)
    All.emplace_back(*Each);
  return All;
}

std::map<std::string, std::string>
variablesIn(const std::vector<std::string> &Environment) {
  std::map<std::string, std::string> Values;
  for (const std::string &Each : Environment)
    if (const size_t Sign = Each.find('='); Sign != std::string::npos)
      Values.emplace(Each.substr(0, Sign), Each.substr(Sign + 1));
  return Values;
}

Digest digestOfVariable(const std::map<std::string, std::string> &Variables,
                        const std::string &Name) {
  const auto Found = Variables.find(Name);
  return Found == Variables.end() ? Digest{} : digestOf(Found->second);
}

std::vector<std::string> loadedFiles() {
  std::vector<std::string> Paths{targetOf("/proc/self/exe")};
  anyLoadedObject([&](const dl_phdr_info &Object) {
    if (std::strchr(Object.dlpi_name, '/'))
      Paths.push_back(withoutLinks(Object.dlpi_name));
    return false;
  });
  return Paths;
}

void absorb(Digest &SoFar, std::string &Bytes, bool IsEnd) {
  size_t Done = 0;
  for (; Bytes.size() - Done >= (IsEnd ? 1 : DigestBlock);
       Done += std::min(DigestBlock, Bytes.size() - Done))
    SoFar = chain(SoFar,
                  digestOf(std::string_view(Bytes).substr(Done, DigestBlock)));
  Bytes.erase(0, Done);
}

bool isAsRead(const InputFile &File, const struct stat &Status) {
  return File.Size == static_cast<uint64_t>(Status.st_size) &&
         File.Modified == static_cast<uint64_t>(nanosOf(Status.st_mtim));
}

Digest digestOfFile(int Number) {
  Digest Content{1, 1};
  std::string Undigested;
  std::vector<char> Buffer(DigestBlock);
  ssize_t Count = 0;
  for (off_t At = 0;
       (Count = pread(Number, Buffer.data(), Buffer.size(), At)) > 0;
       At += Count)
    absorb(Content, Undigested.append(Buffer.data(), Count), false);
  absorb(Content, Undigested, true);
  return Count == 0 ? Content : Digest{};
}

Digest digestOfFile(const std::string &Path) {
  Digest Content;
  bestEffort([&] { Content = digestOfFile(Descriptor(Path, O_RDONLY).get()); });
  return Content;
}

void forEachListed(
    const std::string &Path,
    const std::function<void(const std::filesystem::directory_entry &, bool)>
        &Visit) {
  const std::array Streams{targetOf(pathOfDescriptor(STDOUT_FILENO)),
                           targetOf(pathOfDescriptor(STDERR_FILENO))};
  std::error_code Error;
  for (std::filesystem::directory_iterator Each(Path, Error), End;
       !Error && Each != End; Each.increment(Error))
    if (const std::string Name = Each->path().filename();
        Name[0] != '.' && Name != "__pycache__")
      Visit(*Each, isAmong(Each->path().native(), Streams));
}

Digest digestOfListing(const std::string &Path, bool WithStreams) {
  Digest Sum;
  forEachListed(
      Path, [&](const std::filesystem::directory_entry &Entry, bool IsStream) {
        if (WithStreams || !IsStream)
          Sum.Low += digestOf(Entry.path().filename().native()).Low;
      });
  return Sum;
}

} // namespace cuint
