#include <set>

#include "decode/run/runtime.hpp"
#include "kernels/common/cuda_error.hpp"
#include "kernels/gemm/peak.hpp"
#include "profiler/counters.hpp"
#include "profiler/device_monitor.hpp"
#include "profiler/nvtx_range.hpp"
#include "profiler/occupancy.hpp"
#include "profiler/tracer.hpp"

namespace abba::decode {
namespace {

cudaDeviceProp current_properties() {
  int index = 0;
  cudaDeviceProp properties{};
  ABBA_CUDA(cudaGetDevice, &index);
  ABBA_CUDA(cudaGetDeviceProperties, &properties, index);
  return properties;
}

void run_in_range(const Task& task, Queue queue) {
  const profiler::NvtxRange range(task.name());
  task.run(queue);
}

std::function<void()> instantiate(const Schedule& schedule, profiler::Tracer* tracer) {
  return executable_of(schedule, [&](const Task& task) {
    run_in_range(task, schedule.queue);
    if (tracer != nullptr) tracer->mark(cuda::stream_of(schedule.queue), task.name());
  });
}

std::array<int64_t, 3> widened(const std::array<int, 3>& dims) {
  return {dims[0], dims[1], dims[2]};
}

class CudaRuntime final : public Runtime {
 public:
  explicit CudaRuntime(Device& device) : device_(device) {}

  std::function<void()> compile(const Schedule& schedule) override {
    return instantiate(schedule, nullptr);
  }

  std::vector<sdk::KernelProfile> profile(const Schedule& schedule,
                                          const std::function<void()>& rewind) override {
    std::vector<sdk::KernelProfile> kernels;
    try {
      kernels = trace(schedule, rewind);
    } catch (const profiler::CuptiError& error) {
      throw sdk::Failure(sdk::FailureKind::kUnsupported, error.what());
    }
    add_counters(kernels, schedule, rewind);
    return kernels;
  }

  [[nodiscard]] sdk::Environment environment() const override {
    sdk::Environment environment{
        {"backend", "cuda"},
        {"device_id", monitor_.uuid()},
        {"architecture", "sm_" + std::to_string(device_.capabilities().architecture)},
        {"runtime", fmt::format("CUDA {}.{}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10)},
        {"compiler", ABBA_CUDA_COMPILER ", " ABBA_COMPILER}};
    if (const auto driver = monitor_.driver_version()) environment["driver"] = *driver;
    return environment;
  }

  int64_t multiply_at_peak() override {
    return cuda::multiply_at_peak(device_.queue(), device_.capabilities().wgmma);
  }

  void observe(sdk::Timing& timing) override {
    const profiler::DeviceState state = monitor_.read();
    timing.spoiled = profiler::why_spoiled(previous_, state).value_or("");
    previous_ = state;
    const auto add = [&](const char* name, const auto& value, const char* unit,
                         const char* better) {
      if (value) timing.metrics.push_back({name, static_cast<double>(*value), unit, better});
    };
    add("sm_clock", state.sm_clock_mhz, "MHz", "higher");
    add("throttle_reasons", state.throttle_reasons, "NVML bits", "lower");
    add("other_processes", state.other_processes, "processes", "lower");
    add("device_memory", state.used_bytes, "bytes", "lower");
  }

 private:
  std::vector<sdk::KernelProfile> trace(const Schedule& schedule,
                                        const std::function<void()>& rewind) {
    constexpr int kPasses = 3;
    profiler::Tracer tracer;
    const auto replay = instantiate(schedule, &tracer);
    const auto passes = [&] {
      for (int pass = 0; pass < kPasses; ++pass) {
        rewind();
        replay();
      }
    };
    passes();
    std::vector<sdk::KernelProfile> kernels;
    for (const auto& summary : profiler::summarize(tracer.record(passes), kPasses)) {
      if (summary.site.empty()) continue;
      const profiler::KernelResources& resources = summary.resources;
      kernels.push_back(
          {.site = summary.site,
           .name = summary.name,
           .launches = summary.launches,
           .seconds = summary.seconds,
           .grid = widened(resources.grid),
           .block = widened(resources.block),
           .registers = resources.registers,
           .shared_bytes = resources.static_shared_bytes + resources.dynamic_shared_bytes,
           .gap_seconds = summary.gap_seconds,
           .spans = summary.spans});
      if (const auto occupancy = profiler::theoretical_occupancy(resources, properties_)) {
        kernels.back().theoretical_occupancy = occupancy->fraction;
        kernels.back().limiter = profiler::name_of(occupancy->limiter);
      }
    }
    return kernels;
  }

  // Each site's first call, outside a graph, launches the trace's kernels once each and in order.
  void add_counters(std::vector<sdk::KernelProfile>& kernels, const Schedule& schedule,
                    const std::function<void()>& rewind) {
    profiler::CounterReading reading = counters_.read([&] {
      rewind();
      std::set<std::string> seen;
      for (const Task& task : schedule.tasks) {
        if (seen.insert(task.name()).second) run_in_range(task, device_.queue());
      }
    });
    if (reading.missing.empty() && reading.kernels.size() != kernels.size()) {
      reading.missing = fmt::format("the trace has {} kernels, and the counters {}", kernels.size(),
                                    reading.kernels.size());
    }
    for (size_t i = 0; i < kernels.size(); ++i) {
      kernels[i].missing = reading.missing;
      if (!reading.missing.empty()) continue;
      kernels[i].achieved_occupancy = reading.kernels[i].achieved_occupancy;
      kernels[i].dram_throughput = reading.kernels[i].dram_throughput;
      kernels[i].sm_throughput = reading.kernels[i].sm_throughput;
    }
  }

  Device& device_;
  cudaDeviceProp properties_ = current_properties();
  profiler::DeviceMonitor monitor_{profiler::uuid_of(properties_)};
  profiler::DeviceState previous_ = monitor_.read();
  profiler::CounterReader counters_;
};

}  // namespace

std::unique_ptr<Runtime> make_cuda_runtime(Device& device) {
  return std::make_unique<CudaRuntime>(device);
}

}  // namespace abba::decode
