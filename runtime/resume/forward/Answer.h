// A record on the journal's tape of answers: something that the GPU told the
// host.
#ifndef CUINT_RESUME_FORWARD_ANSWER_H
#define CUINT_RESUME_FORWARD_ANSWER_H

#include "store/Journal.h"

namespace cuint {

enum class AnswerKind : uint8_t {
  /// The call failed. Size is the error, and no bytes follow.
  Error = 1,
  Download = 2,
  /// Free memory, or the time between two events.
  Reply = 3,
};

/// The head of a record, which its bytes follow on the tape.
struct Answer {
  uint64_t Call = 0;
  AnswerKind Kind = AnswerKind::Error;
  /// The low halves of the position's digests, with this call counted.
  uint64_t Form = 0;
  uint64_t Inputs = 0;
  uint64_t LateInputs = 0;
  uint64_t Size = 0;
  /// The places in the bytes that hold moving words, counted on the device from
  /// the start of the copy.
  std::vector<uint64_t> MovingWords;
};

void writeAnswer(const Answer &Given, Journal &Out);
/// Reads a record's head. Throws Failure if writeAnswer cannot have written it.
Answer readAnswer(TapeReader &In);

} // namespace cuint

#endif // CUINT_RESUME_FORWARD_ANSWER_H
