#include "store/ControlChannel.h"

#include "store/FileSystem.h"

#include <array>
#include <cstring>
#include <dirent.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

namespace cuint {
namespace {

constexpr std::string_view RequestPrefix = "cuint-ask-";
constexpr std::array<std::string_view, 3> RequestSuffixes{".new", ".request",
                                                          ".answer"};
constexpr off_t MaxMessageSize = 1 << 20;

int openRequest(const std::string &Path, int Flags) {
  return moveAboveStandardStreams(
      ::open(Path.c_str(), Flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600));
}

/// Writes Text, with a zero after each name and value, and closes the file.
bool appendTo(int Descriptor, const ControlMessage &Text) {
  std::string Bytes;
  for (const auto &[Name, Value] : Text.fields())
    Bytes.append(Name).append(1, '\0').append(Value).append(1, '\0');
  errno = ENOSPC;
  const bool IsWritten = ::write(Descriptor, Bytes.data(), Bytes.size()) ==
                         static_cast<ssize_t>(Bytes.size());
  return close(Descriptor) == 0 && IsWritten;
}

} // namespace

ControlMessage &ControlMessage::add(std::string Name, std::string Value) {
  Fields.emplace_back(std::move(Name), std::move(Value));
  return *this;
}

std::string ControlMessage::text(std::string_view Name) const {
  for (const auto &[Each, Value] : Fields)
    if (Each == Name)
      return Value;
  return "";
}

uint64_t ControlMessage::number(std::string_view Name) const {
  return std::strtoull(text(Name).c_str(), nullptr, 10);
}

std::vector<ControlMessage> ControlMessage::split(std::string_view Name) const {
  std::vector<ControlMessage> Parts;
  for (const Field &Each : Fields) {
    if (Each.first == Name)
      Parts.emplace_back();
    if (!Parts.empty())
      Parts.back().Fields.push_back(Each);
  }
  return Parts;
}

RequestFile::RequestFile(const std::string &Directory) {
  uint64_t Name = 0;
  if (getentropy(&Name, sizeof Name) != 0)
    Name = Clock::now().time_since_epoch().count();
  Stem = Directory + "/" + std::string(RequestPrefix) + std::to_string(Name);
}

std::vector<RequestFile> RequestFile::allIn(const std::string &Directory,
                                            RequestState State) {
  const std::string_view Suffix = RequestSuffixes[static_cast<size_t>(State)];
  std::vector<RequestFile> Found;
  const std::unique_ptr<DIR, int (*)(DIR *)> Listing(opendir(Directory.c_str()),
                                                     closedir);
  while (const dirent *Entry = Listing ? readdir(Listing.get()) : nullptr) {
    const std::string_view Name = Entry->d_name;
    const size_t Dot = std::min(Name.find('.'), Name.size());
    if (Name.rfind(RequestPrefix, 0) == 0 && Name.substr(Dot) == Suffix)
      Found.push_back({Directory, Name.substr(0, Dot)});
  }
  return Found;
}

std::string RequestFile::path(RequestState State) const {
  return Stem + std::string(RequestSuffixes[static_cast<size_t>(State)]);
}

bool RequestFile::isIn(RequestState State) const {
  return access(path(State).c_str(), F_OK) == 0;
}

std::optional<ControlMessage> RequestFile::read(RequestState State,
                                                unsigned Owner) const {
  const int Descriptor = openRequest(path(State), O_RDONLY);
  if (Descriptor < 0)
    return std::nullopt;
  struct stat Status{};
  const bool IsGenuine = fstat(Descriptor, &Status) == 0 &&
                         S_ISREG(Status.st_mode) && Status.st_uid == Owner &&
                         Status.st_nlink == 1 &&
                         (Status.st_mode & (S_IWGRP | S_IWOTH)) == 0 &&
                         Status.st_size <= MaxMessageSize;
  std::string Bytes(IsGenuine ? Status.st_size : 0, '\0');
  const ssize_t Count = ::read(Descriptor, Bytes.data(), Bytes.size());
  close(Descriptor);
  if (Count != static_cast<ssize_t>(Bytes.size()) || Bytes.empty())
    return std::nullopt;
  ControlMessage Text;
  for (size_t Name = 0; Name < Bytes.size();) {
    const size_t Value = Name + std::strlen(&Bytes[Name]) + 1;
    if (Value >= Bytes.size())
      break;
    Text.add(&Bytes[Name], &Bytes[Value]);
    Name = Value + std::strlen(&Bytes[Value]) + 1;
  }
  return Text;
}

bool RequestFile::send(const ControlMessage &Request, unsigned Owner) const {
  const std::string Draft = path(RequestState::Draft);
  const int Descriptor = openRequest(Draft, O_WRONLY | O_CREAT | O_EXCL);
  if (Descriptor >= 0 && appendTo(Descriptor, Request) &&
      (Owner == geteuid() || lchown(Draft.c_str(), Owner, -1) == 0) &&
      std::rename(Draft.c_str(), path(RequestState::Request).c_str()) == 0)
    return true;
  const int Error = errno;
  discard();
  // A job that starts clears drafts away, and one that ends its directory.
  if (Error == ENOENT)
    return false;
  const std::string Reason = std::strerror(Error);
  throw Failure("cannot write a request to " + inQuotes(Draft) + ": " + Reason);
}

void RequestFile::answer(const ControlMessage &Answer) const {
  const std::string Request = path(RequestState::Request);
  if (const int Descriptor = openRequest(Request, O_WRONLY | O_APPEND);
      Descriptor >= 0) {
    appendTo(Descriptor, Answer);
    std::rename(Request.c_str(), path(RequestState::Answer).c_str());
  }
}

bool RequestFile::isStale() const {
  struct stat Status{};
  timespec Now{};
  return lstat(path(RequestState::Answer).c_str(), &Status) != 0 ||
         readSystemClock(CLOCK_REALTIME, &Now) != 0 ||
         Now.tv_sec - Status.st_mtim.tv_sec > 10;
}

void RequestFile::discard() const {
  for (const RequestState State :
       {RequestState::Draft, RequestState::Request, RequestState::Answer})
    unlink(path(State).c_str());
}

} // namespace cuint
