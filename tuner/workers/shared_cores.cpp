#include "tuner/workers/shared_cores.hpp"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <ctime>
#include <thread>

namespace abba::tuner {
namespace {

double seconds_of_this_thread() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

// The least share of a core that any of so many spinning threads gets. Unlike the load average,
// this sees an affinity mask and a container's quota.
double least_core_share(int threads, double seconds) {
  std::vector<double> shares(threads);
  const double started = steady_seconds();
  {
    std::vector<std::jthread> spinners;
    spinners.reserve(shares.size());
    for (double& share : shares) {
      spinners.emplace_back([&share, started, seconds] {
        while (steady_seconds() < started + seconds) {
        }
        share = seconds_of_this_thread() / seconds;
      });
    }
  }
  return std::ranges::min(shares);
}

}  // namespace

void warn_of_shared_cores(const Host& host, const sdk::Environment& environment) {
  constexpr int kMostThreads = 1024;
  constexpr double kEnoughShare = 0.7, kFirstLook = 0.04, kSecondLook = 0.2;
  constexpr std::chrono::milliseconds kWorkersSpin{25};
  static std::atomic_flag looked;
  const auto backend = environment.find("backend"), count = environment.find("threads");
  if (backend == environment.end() || backend->second != "cpu" || count == environment.end()) {
    return;
  }
  const char* policy = std::getenv("OMP_WAIT_POLICY");
  if (policy != nullptr && strcasecmp(policy, "passive") == 0) return;
  int threads = 0;
  std::from_chars(count->second.data(), count->second.data() + count->second.size(), threads);
  if (threads < 2 || threads > kMostThreads || looked.test_and_set()) return;

  std::this_thread::sleep_for(kWorkersSpin);
  if (least_core_share(threads, kFirstLook) >= kEnoughShare) return;
  const double share = least_core_share(threads, kSecondLook);  // The first may have met a blip.
  if (share >= kEnoughShare) return;
  host.say(fmt::format(
      "warning: the cores are shared: one of {} threads gets {:.0f}% of a core, which can make a "
      "step many times slower; set a lower OMP_NUM_THREADS, or OMP_WAIT_POLICY=passive",
      threads, 100 * share));
}

}  // namespace abba::tuner
