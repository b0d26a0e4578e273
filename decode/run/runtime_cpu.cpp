#include <algorithm>
#include <chrono>

#include "decode/run/runtime.hpp"
#include "kernels/device/backends.hpp"
#include "kernels/gemm/peak.hpp"

namespace abba::decode {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point origin) {
  return std::chrono::duration<double>(Clock::now() - origin).count();
}

class CpuRuntime final : public Runtime {
 public:
  std::vector<sdk::KernelProfile> profile(const Schedule& schedule,
                                          const std::function<void()>& rewind) override {
    constexpr int kPasses = 3;  // the median of each launch's, so that a cold one is left out
    std::vector<std::array<double, kPasses>> seconds(schedule.launches.size());
    std::vector<std::array<double, 2>> spans(seconds.size());  // of the last pass
    for (int pass = 0; pass < kPasses; ++pass) {
      rewind();
      const Clock::time_point origin = Clock::now();
      for (size_t i = 0; i < seconds.size(); ++i) {
        const Launch& launch = schedule.launches[i];
        const double start = seconds_since(origin);
        launch.variant->run(launch.call, {});
        spans[i] = {start, seconds_since(origin)};
        seconds[i][pass] = spans[i][1] - start;
      }
    }
    std::vector<sdk::KernelProfile> kernels;
    for (size_t i = 0; i < seconds.size(); ++i) {
      const Launch& launch = schedule.launches[i];
      auto kernel = std::ranges::find(kernels, launch.site, &sdk::KernelProfile::site);
      if (kernel == kernels.end()) {
        kernel = kernels.insert(kernel, {.site = launch.site,
                                         .name = signature_of(launch.call).operation,
                                         .launches = 0,
                                         .seconds = 0,
                                         .missing = "a CPU has no occupancy"});
      }
      kernel->spans.push_back(spans[i]);
      std::ranges::sort(seconds[i]);
      *kernel->seconds +=
          (seconds[i][kPasses / 2] - *kernel->seconds) / static_cast<double>(++*kernel->launches);
    }
    return kernels;
  }

  [[nodiscard]] sdk::Environment environment() const override {
    return {{"backend", "cpu"},
            {"architecture", ABBA_PROCESSOR},
            {"compiler", ABBA_COMPILER},
            {"threads", std::to_string(cpu::thread_count())}};
  }

  int64_t multiply_at_peak() override { return cpu::multiply_at_peak({}); }
};

}  // namespace

std::unique_ptr<Runtime> make_cpu_runtime() { return std::make_unique<CpuRuntime>(); }

}  // namespace abba::decode
