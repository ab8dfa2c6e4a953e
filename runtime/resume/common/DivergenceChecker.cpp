#include "resume/common/DivergenceChecker.h"

#include "support/Log.h"

#include "support/Algorithms.h"

namespace cuint {
namespace {

constexpr size_t StepsKeptOneByOne = 1 << 14;

std::string describe(const Step &Call, std::string_view Kernel = {}) {
  const std::string Bytes = " of " + std::to_string(Call.Size) + " bytes";
  const std::string Of =
      Kernel.empty() ? "" : " of " + inQuotes(std::string(Kernel));
  const std::map<StepKind, std::string> Names{
      {StepKind::Allocate, "an allocation" + Bytes},
      {StepKind::Free, "a cudaFree"},
      {StepKind::Upload, "an upload" + Bytes},
      {StepKind::Copy, "a copy" + Bytes},
      {StepKind::Fill, "a memset" + Bytes},
      {StepKind::Launch, "a launch" + Of},
      {StepKind::LaunchGraph, "a graph launch"},
      {StepKind::Reset, "a device reset"}};
  return valueOr(Names, Call.Kind, "an unknown call");
}

} // namespace

void DivergenceChecker::expect(const Checkpoint &Saved, bool Force) {
  Expected = &Saved;
  Forced = Force;
  BeforeJump = Saved.Mark.has_value();
}

void DivergenceChecker::jump() {
  BeforeJump = false;
  if (!Expected->Mark)
    return;
  Past = Expected->Mark->Past;
  Past.FirstSteps = Expected->Past.FirstSteps;
  Past.FirstSteps.resize(std::min<size_t>(Past.FirstSteps.size(), Past.Length));
}

bool DivergenceChecker::atPosition() const {
  return Expected != nullptr && !BeforeJump &&
         wayOf<RedoState>(*Expected) != nullptr &&
         Past.Length == Expected->Past.Length;
}

Refusal DivergenceChecker::difference(const StepDetails &Now,
                                      const Step &Then) const {
  const Step &Call = Now.Call;
  const bool IsLaunch = Call.Kind == StepKind::Launch;
  const std::string Subject = "GPU call " + std::to_string(Past.Length + 1) +
                              ", " + describe(Call, Now.Kernel) + ", ";
  if (Call.Kind != Then.Kind || (!IsLaunch && Call.Size != Then.Size))
    return {Subject + "was " + describe(Then) + " before"};
  if (Call.Target != Then.Target)
    return {Subject + (IsLaunch ? "was a launch of another kernel before"
                                : "was on other memory before")};
  if (Call.Size != Then.Size)
    return {Subject + "has another grid, block or shared memory size"};
  if (Call.Code != Then.Code)
    return {Subject + "runs code that has changed", true};
  if (IsLaunch)
    return {Subject + "has other arguments", true};
  const bool MayBeStruct = Call.Kind == StepKind::Upload && Call.Size <= 4096;
  return {
      Subject + "has other contents" +
          (MayBeStruct
               ? ". Unset fields can cause that: give such variables an "
                 "initialiser, and compile C and C++ files through the tool too"
               : ""),
      true};
}

void DivergenceChecker::note(const StepDetails &Next) {
  const Digest Whole = digestOfValue(Next.Call);
  if (atPosition())
    throw difference(Next, wayOf<RedoState>(*Expected)->Progress.Launch);
  const bool HasOrder =
      !BeforeJump || !Expected->Mark || Expected->Mark->SetUp.Calls != Digest{};
  if (Expected && !Forced && HasOrder &&
      Past.Length < Expected->Past.FirstSteps.size()) {
    const Step &Then = Expected->Past.FirstSteps[Past.Length];
    if (Whole != digestOfValue(Then))
      throw difference(Next, Then);
  }
  if (Past.Length++ < StepsKeptOneByOne)
    Past.FirstSteps.push_back(Next.Call);
  Past.AllSteps = chain(Past.AllSteps, Whole);
  addHint(Next.Hint);
}

void DivergenceChecker::noteUnordered(const StepDetails &Next) {
  addHint(chain(digestOfValue(Next.Call), Next.Hint));
}

void DivergenceChecker::addHint(const Digest &Hint) {
  Past.Hints = {Past.Hints.Low + Hint.Low, Past.Hints.High + Hint.High};
}

void DivergenceChecker::checkLaunch(const StepDetails &Launch,
                                    const std::vector<Digest> &Arguments,
                                    const LaunchProgress &Saved) const {
  const Step &Then = Saved.Launch;
  // The step lacks the arguments of a kernel without a record. Those may hold
  // noise, but nothing else could show that the two halves do not belong
  // together.
  if (digestOfValue(Launch.Call) != digestOfValue(Then) ||
      Arguments != Saved.Arguments) {
    Refusal Found = difference(Launch, Then);
    if (!Found.CanForce)
      throw Refusal(Found);
    if (Arguments.size() == Saved.Arguments.size())
      for (size_t Index = 0; Index < Arguments.size(); ++Index)
        if (Arguments[Index] != Saved.Arguments[Index])
          Found.Reason +=
              " (argument " + std::to_string(Index + 1) + " differs)";
    if (!Forced)
      throw Refusal(Found);
  }
}

void DivergenceChecker::checkPosition(
    const StepDetails &Launch, const std::vector<Digest> &Arguments) const {
  checkLaunch(Launch, Arguments, wayOf<RedoState>(*Expected)->Progress);
  if (!Forced && Past.AllSteps != Expected->Past.AllSteps)
    throw Refusal{"one of GPU calls " +
                      std::to_string(Expected->Past.FirstSteps.size() + 1) +
                      " to " + std::to_string(Past.Length) +
                      " has other arguments or contents",
                  true};
}

} // namespace cuint
