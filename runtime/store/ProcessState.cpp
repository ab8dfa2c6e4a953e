#include "store/ProcessState.h"

#include "support/Algorithms.h"

#include <climits>

namespace cuint {
namespace {

bool isSound(const SavedMapping &Mapping) {
  return Mapping.Kind <= Backing::Kernel &&
         (Mapping.Start | Mapping.Size) % HostPageSize == 0 &&
         allOf(Mapping.Windows, [&](const PageWindow &Window) {
           bool IsWithin = Window.Mask.size() == PagesPerWindow / 64 &&
                           Window.Start % MaxBlobSize == 0 &&
                           Mapping.Kind < Backing::SharedFile;
           if (IsWithin)
             forEachStretch(Window, [&](const Range &Pages) {
               IsWithin &= holds({Mapping.Start, Mapping.Size}, Pages);
             });
           return IsWithin;
         });
}

bool isSound(const SavedDescriptor &Saved) {
  const size_t Count = Saved.Values.size();
  switch (Saved.Kind) {
  case DescriptorKind::Placeholder:
  case DescriptorKind::Named:
  case DescriptorKind::Unnamed:
    return true;
  case DescriptorKind::Duplicate:
    return Count == 1 && Saved.Values[0] < Saved.Number;
  case DescriptorKind::Inherited:
  case DescriptorKind::Signals:
    return Count == 1;
  case DescriptorKind::Pipe:
  case DescriptorKind::Event:
  case DescriptorKind::Socket:
    return Count == 2;
  case DescriptorKind::Poll:
    return Count % 3 == 0;
  case DescriptorKind::Timer:
    return Count == 3;
  }
  return false;
}

} // namespace

bool isConsistent(const ProcessState &Process) {
  constexpr uint64_t UserSpace = uint64_t{1} << 47;
  uint64_t End = 0;
  for (const SavedMapping &Each : Process.Mappings) {
    if (Each.Start < End || !holds({0, UserSpace}, {Each.Start, Each.Size}) ||
        !isSound(Each))
      return false;
    End = Each.Start + Each.Size;
  }
  return allOf(Process.Descriptors, [](const SavedDescriptor &Each) {
    return Each.Number < INT_MAX / 2 && isSound(Each);
  });
}

} // namespace cuint
