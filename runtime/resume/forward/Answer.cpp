#include "resume/forward/Answer.h"

#include <cstring>

namespace cuint {
namespace {

/// A bit added to the kind on the tape if there are late inputs.
constexpr uint64_t HasLateInputs = 8;

} // namespace

void writeAnswer(const Answer &Given, Journal &Out) {
  std::string Head((7 + Given.MovingWords.size()) * MaxNumberSize, '\0');
  const bool IsLate = Given.LateInputs != 0;
  char *End = putNumber(Head.data(), Given.Call);
  End = putNumber(End, static_cast<uint64_t>(Given.Kind) +
                           (IsLate ? HasLateInputs : 0));
  const std::array Checks{Given.Form, Given.Inputs, Given.LateInputs};
  const size_t CheckBytes = (IsLate ? 3 : 2) * sizeof(uint64_t);
  std::memcpy(End, Checks.data(), CheckBytes);
  End = putNumber(putNumber(End + CheckBytes, Given.Size),
                  Given.MovingWords.size());
  for (const uint64_t Offset : Given.MovingWords)
    End = putNumber(End, Offset);
  Out.append(Tape::Answers, Head.data(), End - Head.data());
}

Answer readAnswer(TapeReader &In) {
  Answer Read;
  Read.Call = In.number();
  const uint64_t Tag = In.number();
  const uint64_t Kind = Tag & ~HasLateInputs;
  In.read(&Read.Form, sizeof Read.Form);
  In.read(&Read.Inputs, sizeof Read.Inputs);
  if (Tag != Kind)
    In.read(&Read.LateInputs, sizeof Read.LateInputs);
  Read.Size = In.number();
  for (uint64_t Left = In.number(); Left != 0; --Left)
    Read.MovingWords.push_back(In.number());
  Read.Kind = static_cast<AnswerKind>(Kind);
  if (Kind == 0 || Kind > static_cast<uint64_t>(AnswerKind::Reply) ||
      (Read.Kind != AnswerKind::Error && Read.Size > In.left()))
    throw Failure("its journal has an answer that makes no sense");
  return Read;
}

} // namespace cuint
