// The stored fields of each struct in a checkpoint. A field's tag is its place
// in the list, counted from 1. So a new field goes at the end, and needs no new
// version: a reader gives the fields that it does not find their defaults.
#ifndef CUINT_STORE_FIELDS_H
#define CUINT_STORE_FIELDS_H

#include "store/Checkpoint.h"

#include <tuple>

namespace cuint {

template <typename T> inline constexpr auto FieldsOf = std::make_tuple();

template <>
inline constexpr auto FieldsOf<Step> = std::make_tuple(
    &Step::Kind, &Step::Size, &Step::Target, &Step::Code, &Step::Content);
template <>
inline constexpr auto FieldsOf<History> =
    std::make_tuple(&History::Length, &History::AllSteps, &History::Hints);
template <>
inline constexpr auto FieldsOf<MovingWord> = std::make_tuple(
    &MovingWord::Place, &MovingWord::Value, &MovingWord::Meaning);
template <>
inline constexpr auto FieldsOf<Landmark> =
    std::make_tuple(&Landmark::Key, &Landmark::Start, &Landmark::Size);
template <>
inline constexpr auto FieldsOf<SuspendedBlocks> =
    std::make_tuple(&SuspendedBlocks::Layout, &SuspendedBlocks::Owners,
                    &SuspendedBlocks::Landmarks);
template <>
inline constexpr auto FieldsOf<LaunchProgress> =
    std::make_tuple(&LaunchProgress::Kernel, &LaunchProgress::Site,
                    &LaunchProgress::Launch, &LaunchProgress::Arguments,
                    &LaunchProgress::Blocks, &LaunchProgress::BlocksDone,
                    &LaunchProgress::Suspended);
template <>
inline constexpr auto FieldsOf<RedoState> =
    std::make_tuple(&RedoState::Progress, &RedoState::Layout,
                    &RedoState::ChunksBefore, &RedoState::MovingWords,
                    &RedoState::StoredChunks, &RedoState::BoundAddresses,
                    &RedoState::HoldsRegions, &RedoState::RegionArguments);
template <>
inline constexpr auto FieldsOf<Position> =
    std::make_tuple(&Position::Calls, &Position::Launches, &Position::Form,
                    &Position::Inputs, &Position::LateInputs);
template <>
inline constexpr auto FieldsOf<ChunkImage> = std::make_tuple(
    &ChunkImage::Source, &ChunkImage::Before, &ChunkImage::Upload);
template <>
inline constexpr auto FieldsOf<Relocation> =
    std::make_tuple(&Relocation::Place, &Relocation::Source);
template <>
inline constexpr auto FieldsOf<DeviceImage> =
    std::make_tuple(&DeviceImage::Slot, &DeviceImage::Layout,
                    &DeviceImage::Chunks, &DeviceImage::MovingPlaces,
                    &DeviceImage::Relocations);
template <>
inline constexpr auto FieldsOf<InterruptedLaunch> =
    std::make_tuple(&InterruptedLaunch::Call, &InterruptedLaunch::Progress);
template <>
inline constexpr auto FieldsOf<EventAge> =
    std::make_tuple(&EventAge::Serial, &EventAge::Nanoseconds);
template <>
inline constexpr auto FieldsOf<InitialValue> =
    std::make_tuple(&InitialValue::Name, &InitialValue::Content);
template <>
inline constexpr auto FieldsOf<ForwardState> =
    std::make_tuple(&ForwardState::Reached, &ForwardState::Devices,
                    &ForwardState::Interrupted, &ForwardState::Events,
                    &ForwardState::Variables, &ForwardState::BoundAddresses);
template <>
inline constexpr auto FieldsOf<SetUpChunk> =
    std::make_tuple(&SetUpChunk::Content, &SetUpChunk::Masked);
template <>
inline constexpr auto FieldsOf<StateName> =
    std::make_tuple(&StateName::Name, &StateName::Size);
template <>
inline constexpr auto FieldsOf<SetUpState> =
    std::make_tuple(&SetUpState::Calls, &SetUpState::Inputs,
                    &SetUpState::Layout, &SetUpState::CommandLine,
                    &SetUpState::Code, &SetUpState::Names, &SetUpState::Chunks,
                    &SetUpState::Readings, &SetUpState::Replies);
template <>
inline constexpr auto FieldsOf<ChangedAllocation> =
    std::make_tuple(&ChangedAllocation::Address, &ChangedAllocation::Size,
                    &ChangedAllocation::PooledSize);
template <>
inline constexpr auto FieldsOf<MarkState> =
    std::make_tuple(&MarkState::SetUp, &MarkState::Number, &MarkState::Reached,
                    &MarkState::Past, &MarkState::EventsRecorded,
                    &MarkState::WorkNanoseconds, &MarkState::WhyNotReplayable,
                    &MarkState::Allocations, &MarkState::Relocations,
                    &MarkState::Gpus);
template <>
inline constexpr auto FieldsOf<ClockSpan> =
    std::make_tuple(&ClockSpan::Origin, &ClockSpan::Last);
template <>
inline constexpr auto FieldsOf<RankPart> =
    std::make_tuple(&RankPart::Number, &RankPart::Print);
template <>
inline constexpr auto FieldsOf<RankList> =
    std::make_tuple(&RankList::Parts, &RankList::HasRaces);
template <>
inline constexpr auto FieldsOf<Checkpoint> =
    std::make_tuple(&Checkpoint::Program, &Checkpoint::Serial,
                    &Checkpoint::Past, &Checkpoint::WorkNanoseconds,
                    &Checkpoint::Clocks, &Checkpoint::Mark,
                    &Checkpoint::CatchUp);

/// Calls Visit with the tag and the value of each field of Whole.
template <typename T, typename Callable>
void forEachField(T &Whole, Callable Visit) {
  uint64_t Tag = 0;
  std::apply([&](auto... Member) { (Visit(++Tag, Whole.*Member), ...); },
             FieldsOf<std::remove_const_t<T>>);
}

/// Reads the description of a generation in format 6, whose fields have no
/// tags. Throws Failure.
Checkpoint decodeFormat6(std::string_view Description);

} // namespace cuint

#endif // CUINT_STORE_FIELDS_H
