#include "decode/run/profiling.hpp"

#include <algorithm>

#include "decode/step/flop_count.hpp"

namespace abba::decode {

void add_sites_and_bytes(std::vector<sdk::KernelProfile>& kernels, const Schedule& schedule,
                         std::span<const int> starts, Device& device) {
  auto next = schedule.launches.begin();
  for (const Task& task : schedule.tasks) {
    const auto end = next + std::ssize(task.sites);
    const Schedule part{.launches = {std::exchange(next, end), end}};
    const std::string name = task.name();
    const auto first = std::ranges::find(kernels, name, &sdk::KernelProfile::site);
    if (first == kernels.end()) continue;
    first->flop_count = first->flop_count.value_or(0) + flop_count(part.launches, starts);
    first->bytes =
        first->bytes.value_or(0) + bytes_moved(part, starts) + further_expert_bytes(part, device);
    for (sdk::KernelProfile& kernel : kernels) {
      if (task.sites.size() > 1 && kernel.site == name) kernel.sites = task.sites;
    }
  }
}

double time_alone(Runtime& runtime, Device& device, const Schedule& schedule,
                  const std::string& site) {
  // A graph takes some microseconds to start, which many launches hide.
  const int least_launches = device.capabilities().backend == Backend::cuda ? 32 : 1;
  if (std::ranges::count(schedule.launches, site, &Launch::site) == 0) {
    refuse("site " + site, "launches nothing under this plan");
  }
  Schedule alone{.queue = schedule.queue};
  int passes = 0;
  for (; std::ssize(alone.tasks) < least_launches; ++passes) {
    for (const Launch& launch : schedule.launches) {
      if (launch.site != site) continue;
      alone.tasks.push_back(
          {{site}, [&](Queue queue) { launch.variant->run(launch.call, queue); }});
    }
  }
  const auto launch_all = runtime.compile(alone);
  std::array<double, 3> seconds{};  // the median leaves a cold one out
  for (double& sample : seconds) sample = device.time(launch_all);
  std::ranges::sort(seconds);
  return seconds[1] / passes;
}

}  // namespace abba::decode
