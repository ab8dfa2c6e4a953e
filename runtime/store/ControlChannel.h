// How `cuint` talks to a running job: through files in its directory, so that
// the directory's permissions hold, and any machine that shares it will do.
//
// The tool puts a file in place as a request. The job adds its answer, and
// renames it. The tool reads and removes it. Releases ignore each other's
// unknown fields.
#ifndef CUINT_STORE_CONTROLCHANNEL_H
#define CUINT_STORE_CONTROLCHANNEL_H

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cuint {

/// Named values, in order. Names may repeat.
class ControlMessage {
public:
  using Field = std::pair<std::string, std::string>;

  ControlMessage &add(std::string Name, std::string Value);
  ControlMessage &add(std::string Name, uint64_t Value) {
    return add(std::move(Name), std::to_string(Value));
  }
  /// Returns the first value of that name, or "" (as a number, 0) if none.
  std::string text(std::string_view Name) const;
  uint64_t number(std::string_view Name) const;
  /// Cuts the message into parts, each beginning with a field of that name.
  std::vector<ControlMessage> split(std::string_view Name) const;
  const std::vector<Field> &fields() const { return Fields; }

private:
  std::vector<Field> Fields;
};

enum class RequestState : uint8_t { Draft, Request, Answer };

/// The file that carries one request and its answer.
class RequestFile {
public:
  /// Picks a new name in Directory, and creates nothing yet.
  explicit RequestFile(const std::string &Directory);
  /// Lists the files in that state, or none if Directory cannot be read.
  static std::vector<RequestFile> allIn(const std::string &Directory,
                                        RequestState State);

  bool operator==(const RequestFile &Other) const { return Stem == Other.Stem; }
  bool isIn(RequestState State) const;
  /// Returns nothing unless the file is plain, and only Owner can write it.
  std::optional<ControlMessage> read(RequestState State, unsigned Owner) const;
  /// Makes a request that belongs to Owner. False if that should be tried
  /// again. Throws Failure.
  bool send(const ControlMessage &Request, unsigned Owner) const;
  /// Appends Answer to the request, unless that has been withdrawn.
  void answer(const ControlMessage &Answer) const;
  /// Whether the answer is gone, or too old for anyone to be waiting for it.
  bool isStale() const;
  void discard() const;

private:
  RequestFile(const std::string &Directory, std::string_view Name)
      : Stem(Directory + "/" + std::string(Name)) {}
  std::string path(RequestState State) const;

  std::string Stem;
};

} // namespace cuint

#endif // CUINT_STORE_CONTROLCHANNEL_H
