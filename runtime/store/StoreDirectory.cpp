#include "store/StoreDirectory.h"

#include "support/Trace.h"

#include <algorithm>

namespace cuint {
namespace {

constexpr std::string_view Prefix = "cuint-";
constexpr size_t NumberDigits = 12;
/// The files' suffixes, in the order of FileKind.
constexpr std::array Suffixes{".manifest", ".draft", ".data", ".journal"};

} // namespace

std::string fileName(uint64_t Number, FileKind Kind) {
  std::string Digits = std::to_string(Number);
  Digits.insert(0, NumberDigits - std::min(NumberDigits, Digits.size()), '0');
  return std::string(Prefix) + Digits + Suffixes[static_cast<size_t>(Kind)];
}

std::set<uint64_t> numbersOf(FileKind Kind,
                             const std::vector<std::string> &Names) {
  std::set<uint64_t> Numbers;
  for (const std::string &Name : Names) {
    if (Name.size() <= Prefix.size())
      continue;
    const uint64_t Number = std::strtoull(&Name[Prefix.size()], nullptr, 10);
    if (Number != 0 && std::to_string(Number).size() <= NumberDigits &&
        Name == fileName(Number, Kind))
      Numbers.insert(Number);
  }
  return Numbers;
}

void StoreDirectory::moveTo(std::unique_ptr<FileSystem> Where) {
  const std::lock_guard<std::recursive_mutex> Held(Lock);
  Files = std::move(Where);
  KnownNewest.reset();
}

bool StoreDirectory::isLocked() {
  const std::lock_guard<std::recursive_mutex> Held(Lock);
  return Files->hasLock();
}

bool StoreDirectory::tryLock() {
  const std::lock_guard<std::recursive_mutex> Held(Lock);
  KnownNewest = newestNumber();
  if (!Files->tryLock(LockName))
    return false;
  KnownNewest = newestNumber();
  return true;
}

void StoreDirectory::requireLock() {
  const std::lock_guard<std::recursive_mutex> Held(Lock);
  if (!KnownNewest)
    return;
  IsInDoubt |= !Files->hasLock();
  if (!IsInDoubt)
    return;
  const bool HasLock = Files->hasLock() || Files->tryLock(LockName);
  const uint64_t Newest = newestNumber();
  IsInDoubt = !HasLock || (Newest != 0 && Newest != KnownNewest);
  if (IsInDoubt)
    throw Failure("another job has used the directory meanwhile");
}

uint64_t StoreDirectory::newestNumber() const {
  const std::set<uint64_t> Numbers = numbers(FileKind::Manifest);
  return Numbers.empty() ? 0 : *Numbers.rbegin();
}

uint64_t StoreDirectory::nextNumber() const {
  const std::vector<std::string> Names = Files->list();
  uint64_t Number = 1;
  for (size_t Kind = 0; Kind < Suffixes.size(); ++Kind)
    for (const uint64_t Taken : numbersOf(static_cast<FileKind>(Kind), Names))
      Number = std::max(Number, Taken + 1);
  if (std::to_string(Number).size() > NumberDigits)
    throw Failure("the directory has a file with the last possible number");
  return Number;
}

std::unique_ptr<File> StoreDirectory::createData(uint64_t Least,
                                                 uint64_t &Number) {
  const std::lock_guard<std::recursive_mutex> Held(Lock);
  Number = std::max(Least, nextNumber());
  return Files->create(fileName(Number, FileKind::Data));
}

void StoreDirectory::publish(const Generation &Written, File &Data) {
  const Traced Scope("sync");
  const std::string Manifest = encodeManifest(Written);
  const std::string DraftName = fileName(Written.Number, FileKind::Draft);
  Data.sync();
  const auto Draft = Files->create(DraftName);
  Draft->write(0, Manifest.data(), Manifest.size());
  Draft->sync();
  Files->syncNames();
  Files->rename(DraftName, manifestName(Written.Number));
  Files->syncNames();
  if (const std::lock_guard<std::recursive_mutex> Held(Lock); KnownNewest)
    KnownNewest = Written.Number;
}

std::unique_ptr<File> StoreDirectory::createJournal(uint64_t &Number) {
  requireLock();
  dropUnusedJournals();
  const std::lock_guard<std::recursive_mutex> Held(Lock);
  LiveJournal = nextNumber();
  std::unique_ptr<File> Created =
      Files->create(fileName(LiveJournal, FileKind::Journal));
  Number = LiveJournal;
  return Created;
}

std::unique_ptr<File> StoreDirectory::reopenJournal(uint64_t Number) {
  requireLock();
  LiveJournal = Number;
  return Files->openToChange(fileName(Number, FileKind::Journal));
}

void StoreDirectory::dropUnusedJournals() {
  // In this order, since a writer lets go of its journal after the commit. A
  // journal is numbered before every generation that has it.
  const uint64_t Taken = WritersJournal;
  const uint64_t Newest = newestNumber();
  removeJournals(
      [&](uint64_t Number) { return Number > Newest && Number != Taken; });
}

void StoreDirectory::removeJournals(const Choice &Unwanted) {
  try {
    for (const uint64_t Number : numbers(FileKind::Journal))
      if (Unwanted(Number))
        Files->remove(fileName(Number, FileKind::Journal));
  } catch (const Failure &Error) {
    warn(Error.what());
  }
}

} // namespace cuint
