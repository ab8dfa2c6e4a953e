#include "Safepoints.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace interruptify {
namespace {

using Words = std::vector<std::string>;

constexpr StringLiteral Prefix = " CUINT_SP_";

std::string listOf(const Words &Items) { return "(" + join(Items, ", ") + ")"; }

/// The spaces are part of it, so that taking it out leaves the user's text.
std::string macro(StringRef Name, const Words &Arguments = {}) {
  return (Prefix + Name + (Arguments.empty() ? "" : listOf(Arguments)) + " ")
      .str();
}

std::string listOf(const std::vector<Saved> &Items) {
  Words Spelled;
  StringRef Holder;
  for (const auto &[What, Name, Offset] : Items) {
    if (What == Saved::Bytes)
      Holder = Name;
    Spelled.push_back(
        What == Saved::Bytes ? Name
        : What == Saved::Address
            ? "::cuint::AddressOf(" + Name + ")"
            : "::cuint::PointerIn" +
                  listOf(Words{Name, utostr(Offset),
                               Name == Holder ? "true" : "false"}));
  }
  return listOf(Spelled);
}

struct Ends {
  std::string Opening;
  std::string Closing;
};

/// The arguments that say how to stop.
Words stopOf(const Span &Loop) {
  return {utostr(Loop.Number),      utostr(static_cast<unsigned>(Loop.Stops)),
          utostr(Loop.JoinsAt),     listOf(Loop.State.Targets),
          listOf(Loop.State.Early), listOf(Loop.State.Late)};
}

Ends endsOfBursts(const Span &Loop, const Bursts &Grouping,
                  const std::string &Entry) {
  Words Arguments{utostr(Grouping.Trips)};
  append_range(Arguments, stopOf(Loop));
  const std::string Head = Entry + macro("BURSTS", Arguments) +
                           macro("UNROLL", {utostr(Grouping.Unroll)});
  const std::string End = macro("END_STRIPS");
  if (Loop.Is == Span::Do)
    return {macro("DO") + Head + macro("BURST_DO"), End + macro("END_DO")};
  const std::string Keyword = Loop.Is == Span::While ? "WHILE" : "FOR";
  return {macro(Keyword) + Head +
              macro(Loop.Is == Span::Forever ? "BURST_FOREVER"
                                             : "BURST_" + Keyword),
          End + macro("END_LOOP")};
}

Ends endsOfLoop(const Span &Loop) {
  const std::string Entry =
      macro("ENTER", {listOf(Loop.State.Targets), listOf(Loop.State.Early),
                      Loop.State.Late.empty() ? "false" : "true"});
  if (Loop.Grouping)
    return endsOfBursts(Loop, *Loop.Grouping, Entry);
  // How trips are grouped must not depend on the clock, or rounding could.
  const std::optional<std::string> Count =
      Loop.Cut && Loop.Cut->Trips == 0 ? "1" : Loop.Unroll;
  const std::string Unroll = Count ? macro("UNROLL", {*Count}) : "";
  if (Loop.Is == Span::MacroLoop)
    return {macro("DO") + Entry, macro("END_BLOCK")};
  if (Loop.Is == Span::Do)
    return {macro("DO") + Entry + Unroll + macro("EACH_DO", stopOf(Loop)),
            macro("END_DO")};

  const std::string Keyword = Loop.Is == Span::While ? "WHILE" : "FOR";
  if (!Loop.Cut)
    return {
        macro(Keyword) + Entry + Unroll +
            macro(Loop.Is == Span::Forever ? "EACH_FOREVER" : "EACH_" + Keyword,
                  stopOf(Loop)),
        macro("END_LOOP")};
  const auto &[Index, Comparison, Bound, Step, Trips] = *Loop.Cut;
  Words Arguments{Index, Comparison, "(" + Bound + ")", "(" + Step + ")",
                  utostr(Trips)};
  append_range(Arguments, stopOf(Loop));
  return {macro(Keyword) + Entry + macro("STRIPS", Arguments) + Unroll +
              macro("STRIP_" + Keyword, {Index, Comparison}),
          macro("END_STRIPS") + macro("END_LOOP")};
}

Ends endsOf(const Span &Each) {
  const std::string Number = utostr(Each.Number);
  const std::string Close = macro("CLOSE");
  const auto WithState = [&](StringRef Name) {
    return macro(
        Name, {Number, listOf(Each.State.Targets), listOf(Each.State.Early)});
  };
  const auto Returned = [&] { return macro("RETURNED", stopOf(Each)); };
  switch (Each.Is) {
  case Span::Guard:
    return {macro("UPTO", {Number}), macro("END")};
  case Span::Join:
    return {macro("UPTO", {utostr(Each.Number - 1)}), WithState("JOIN")};
  case Span::BareJoin:
    return {"", WithState("JOIN")};
  case Span::Branch:
    return {macro("BRANCH", {Number}), Close};
  case Span::Effect:
    return {macro("EFFECT"), Close};
  case Span::Value:
    return {macro("VALUE"), Close};
  case Span::Conversion:
    return {macro("CONVERT", {Each.Name}), Close};
  case Span::List:
    return {macro("LIST", {Each.Name}), ""};
  case Span::Construction:
    return {macro("BUILD", {Each.Name}), ""};
  case Span::Default:
    return {macro("DEFAULT", {Each.Name}), ""};
  case Span::Binding:
    return {macro("BIND", {Number, listOf(Each.State.Targets)}), Close};
  case Span::Call:
    return {macro("DO") + WithState("CALL"), Returned() + macro("END_BLOCK")};
  case Span::AroundCall:
    return {macro("DO") + WithState("CALL"), macro("END_BLOCK")};
  case Span::Declaration:
    return {WithState("CALL"),
            macro("UPTO", {Number}) + Returned() + macro("END")};
  case Span::JoinedDeclaration:
    return {WithState("CALL"), macro("UPTO", {Number}) + Returned()};
  case Span::Result:
    return {macro("RESULT"), macro("END_RESULT", stopOf(Each))};
  case Span::NoResult:
    return {macro("NO_RESULT"), macro("END_NO_RESULT", stopOf(Each))};
  case Span::CallValue:
    return {macro("VALUE_UPTO", {Number}), Close};
  default:
    return endsOfLoop(Each);
  }
}

void addSpans(const std::vector<Span> &Spans,
              std::map<unsigned, std::string> &Insertions) {
  std::vector<std::pair<unsigned, std::string>> Open;
  const auto CloseUpTo = [&](unsigned Offset) {
    for (; !Open.empty() && Open.back().first <= Offset; Open.pop_back())
      Insertions[Open.back().first] += Open.back().second;
  };
  for (const Span &Each : Spans) {
    CloseUpTo(Each.Begin);
    const auto [Opening, Closing] = endsOf(Each);
    Insertions[Each.Begin] += Opening;
    if (Each.Is == Span::MacroLoop)
      Insertions[Each.Body] += macro("EACH_BODY", stopOf(Each));
    if (const Bursts Grouping = Each.Grouping.value_or(Bursts());
        Grouping.ConditionEnd != 0) {
      Insertions[Grouping.ConditionBegin] += macro("CONDITION");
      Insertions[Grouping.ConditionEnd] +=
          macro(Each.Is == Span::Do ? "AND_IN_BURST" : "CLOSE");
    }
    Open.emplace_back(Each.End, Closing);
  }
  CloseUpTo(UINT_MAX);
}

} // namespace

void addSafepoints(const Callee &Edits, unsigned BodyStart,
                   std::map<unsigned, std::string> &Insertions) {
  const auto [FirstByte, FirstPointer, Mark, Number] = Edits.Part;
  Insertions[BodyStart] +=
      macro("CALLEE", {Edits.Nothing, Edits.HasShared ? "true" : "false", "0",
                       utostr(FirstByte), utostr(FirstPointer), utostr(Mark),
                       utostr(Number)});
  addSpans(Edits.Spans, Insertions);
}

void addSafepoints(const Safepoints &Stops, unsigned BodyStart,
                   std::map<unsigned, std::string> &Insertions) {
  std::string Limit;
  for (const auto &[Selector, Value] : Stops.Limits)
    Limit += Selector + " ? " + utostr(Value) + " : ";
  if (!Limit.empty() && Stops.Bounds)
    Insertions[Stops.Bounds->End] += macro("BLOCKS", {Limit + "1"});
  else if (!Limit.empty())
    Insertions[Stops.Head] += macro("REGISTERS", {Limit + "255"});

  Insertions[BodyStart] +=
      (FrameText + (Stops.Shared != 0 ? "true" : "false") + ", " +
       Twine(Stops.PointerWords) +
       (Stops.FirstByte != 0 ? ", " + utostr(Stops.FirstByte) : "") + ") ")
          .str();
  addSpans(Stops.Spans, Insertions);
}

std::map<unsigned, unsigned> findSafepoints(StringRef Text) {
  std::map<unsigned, unsigned> Found;
  for (const StringRef Name :
       {Prefix.drop_front(), FrameText.drop_front().drop_back()})
    for (size_t End = 0, At = 0;
         (At = Text.find(Name, End)) != StringRef::npos;) {
      // A formatter may have taken the spaces away.
      if (At > End && Text[At - 1] == ' ')
        --At;
      End =
          std::min(Text.size(),
                   Text.find_if_not(
                       [](char C) { return isAlnum(C) || C == '_'; }, At + 1));
      for (int Depth = 0;
           End < Text.size() && (Depth > 0 || Text[End] == '(');) {
        Depth += (Text[End] == '(') - (Text[End] == ')');
        if (++End; Depth == 0)
          break;
      }
      End += Text.substr(End).starts_with(" ") ? 1 : 0;
      Found[At] = End - At;
    }
  return Found;
}

} // namespace interruptify
