#include "process/Placement.h"

#include <algorithm>
#include <array>
#include <dlfcn.h>
#include <sys/resource.h>
#include <vector>

namespace cuint {
namespace {

struct ResourceLimit {
  rlim_t Given;
  rlim_t Wanted;
  bool IsChanged;
};

std::array<ResourceLimit, RLIM_NLIMITS> Limits;

rlimit limitOn(int Resource) {
  rlimit Found{};
  getrlimit(Resource, &Found);
  return Found;
}

template <typename Function> Function *openMpFunction(const char *Name) {
  void *const Found = dlsym(RTLD_DEFAULT, Name);
  dlerror();
  return reinterpret_cast<Function *>(Found);
}

} // namespace

void noteGivenLimits() {
  for (int Resource = 0; Resource < RLIM_NLIMITS; ++Resource)
    Limits[Resource].Given = limitOn(Resource).rlim_cur;
}

void noteChangedLimits() {
  for (int Resource = 0; Resource < RLIM_NLIMITS; ++Resource)
    if (ResourceLimit &Own = Limits[Resource];
        limitOn(Resource).rlim_cur != Own.Given)
      Own = {Own.Given, limitOn(Resource).rlim_cur, true};
}

void restoreChangedLimits() {
  for (int Resource = 0; Resource < RLIM_NLIMITS; ++Resource)
    if (rlimit Next = limitOn(Resource); Limits[Resource].IsChanged) {
      Next.rlim_cur = std::min(Limits[Resource].Wanted, Next.rlim_max);
      setrlimit(Resource, &Next);
    }
  noteGivenLimits();
}

void widenAffinity() {
  auto *const CountPlaces = openMpFunction<int()>("omp_get_num_places");
  auto *const CountCores = openMpFunction<int(int)>("omp_get_place_num_procs");
  auto *const ListCores =
      openMpFunction<void(int, int *)>("omp_get_place_proc_ids");
  cpu_set_t All;
  if (!CountPlaces || !CountCores || !ListCores ||
      sched_getaffinity(0, sizeof All, &All) != 0)
    return;
  for (int Place = 0; Place < CountPlaces(); ++Place) {
    std::vector<int> Cores(CountCores(Place));
    ListCores(Place, Cores.data());
    for (const int Core : Cores)
      CPU_SET(Core, &All);
  }
  sched_setaffinity(0, sizeof All, &All);
}

cpu_set_t moveCores(const cpu_set_t &Own, const cpu_set_t &Before,
                    const cpu_set_t &Now) {
  if (CPU_EQUAL(&Own, &Before) || CPU_COUNT(&Now) == 0)
    return Now;
  cpu_set_t Moved{};
  for (int Old = 0, New = -1; Old < CPU_SETSIZE; ++Old) {
    if (!CPU_ISSET(Old, &Before))
      continue;
    do
      New = (New + 1) % CPU_SETSIZE;
    while (!CPU_ISSET(New, &Now));
    if (CPU_ISSET(Old, &Own))
      CPU_SET(New, &Moved);
  }
  return Moved;
}

} // namespace cuint
