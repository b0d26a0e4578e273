#include "decode/worker/worker.hpp"

#include "decode/worker/instance.hpp"
#include "decode/worker/revision.hpp"
#include "variants/checks/checks.hpp"

namespace abba::decode {
namespace {

Cell parse_cell(const sdk::Cell& cell) {
  require_within(cell.batch, 1, kMaxBatch, "batch");
  require_within(cell.context, 1, kMaxContext, "context");
  require(cell.phase == "decode" || cell.phase == "prefill", "phase '" + cell.phase + "'",
          "is neither decode nor prefill");
  require(cell.sampling == "greedy" || cell.sampling == "seeded",
          "sampling '" + cell.sampling + "'", "is neither greedy nor seeded");
  Cell parsed{.phase = cell.phase == "decode" ? Phase::decode : Phase::prefill,
              .batch = static_cast<int>(cell.batch),
              .context = static_cast<int>(cell.context)};
  if (cell.sampling == "seeded") {
    const double temperature = cell.temperature.value_or(1);
    require(temperature >= 0.001 && temperature <= 1000, "temperature", "is outside 0.001 to 1000");
    parsed.temperature = static_cast<float>(temperature);
    parsed.sampling_seed = cell.sampling_seed.value_or(0);
  }
  return parsed;
}

std::string preset_for(const Device& device) {
  constexpr int64_t kRoomFor27b = 10'500'000'000;  // with a second order of its largest bank
  if (device.capabilities().backend == Backend::cpu) return "bonsai-mini";
  return device.free_bytes() >= kRoomFor27b ? "bonsai-27b" : "bonsai-8b";
}

// With fewer, the time goes to moving weights.
bool has_many_rows(const Cell& cell) {
  constexpr int kFewRows = 4;
  return (cell.phase == Phase::prefill ? cell.context : cell.batch) > kFewRows;
}

// The best rate of several tries, in floating-point operations a second.
double measure_peak(Runtime& runtime, Device& device) {
  constexpr int kTries = 12;
  double rate = 0;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    int64_t count = 0;
    const double seconds = device.time([&] { count = runtime.multiply_at_peak(); });
    rate = std::max(rate, static_cast<double>(count) / seconds);
  }
  return rate;
}

// Gives the kernels' exception for a full device its kind in the protocol.
template <class Work>
auto reporting_memory(const Work& work) {
  try {
    return work();
  } catch (const OutOfMemory& error) {
    throw sdk::Failure(sdk::FailureKind::kOutOfMemory, error.what());
  }
}

class DecodeWorker final : public sdk::Worker {
 public:
  DecodeWorker(std::string device, std::vector<std::string> kernels)
      : device_name_(std::move(device)), kernel_paths_(std::move(kernels)) {}

  sdk::Description describe(const sdk::Cell& cell) override {
    return reporting_memory([&] {
      sdk::Description description = workload_for(cell)->description();
      if (!bandwidth_) bandwidth_ = measure_bandwidth(*device_);
      description.bandwidth = bandwidth_;
      if (has_many_rows(workload_->cell()))
        description.peak_flop_rate = measure_peak(*runtime_, *device_);
      description.environment = environment();
      description.environment.merge(kernels_->records());
      return description;
    });
  }

  sdk::Prepared prepare(const sdk::Cell& cell, const sdk::Plan& plan) override {
    return reporting_memory([&] {
      auto workload = workload_for(cell);
      workload->check_ahead(plan);
      auto instance = std::make_unique<Instance>(*runtime_, std::move(workload), plan);
      sdk::Prepared prepared{++last_handle_, instance->effective_plan()};
      instances_[prepared.handle] = std::move(instance);
      return prepared;
    });
  }

  sdk::Timing run(sdk::Handle handle) override { return instance(handle).run(); }

  void release(sdk::Handle handle) override {
    instance(handle);
    instances_.erase(handle);
  }

  sdk::Verification verify(sdk::Handle handle) override {
    return reporting_memory([&] { return instance(handle).verify(); });
  }

  std::vector<sdk::KernelProfile> profile(sdk::Handle handle) override {
    return reporting_memory([&] { return instance(handle).profile(); });
  }

  double isolate(sdk::Handle handle, const std::string& site, const std::string& variant) override {
    return reporting_memory([&] { return instance(handle).isolate(site, variant); });
  }

  sdk::Decoded decode(sdk::Handle handle, const sdk::DecodeRequest& request) override {
    return reporting_memory([&] { return instance(handle).decode(request); });
  }

  sdk::CheckReport check() override {
    open();
    sdk::CheckReport report{.environment = environment()};
    for (const CheckResult& result : reporting_memory([&] { return run_checks(*device_); })) {
      report.checks.push_back({result.operation, result.variant, result.passed,
                               result.tolerance_used, result.cases, result.failure});
    }
    return report;
  }

 private:
  void open() {
    if (runtime_ != nullptr) return;
    kernels_ = std::make_unique<UserKernels>(kernel_paths_);
    device_ = open_device(kernels_->device_for(device_name_));
    runtime_ = make_runtime(*device_);
  }

  [[nodiscard]] sdk::Environment environment() const {
    sdk::Environment environment = runtime_->environment();
    environment["device"] = device_->name();
    if (const Revision built = revision(); !built.commit.empty()) {
      environment["commit"] = built.commit;
      environment["dirty"] = built.dirty ? "true" : "false";
    }
    return environment;
  }

  // Only the latest model and cell are kept, beyond those that live handles hold.
  std::shared_ptr<Workload> workload_for(const sdk::Cell& requested) {
    const Cell cell = parse_cell(requested);
    open();
    if (loaded_ == nullptr || requested.model != model_name_) {
      workload_.reset();
      loaded_.reset();
      const std::string name = requested.model.empty() ? kernels_->model() : requested.model;
      Model model = load_model(name.empty() ? preset_for(*device_) : name);
      require_room_for(*device_, model, cell);
      loaded_ = std::make_shared<LoadedModel>(*device_, std::move(model));
      model_name_ = requested.model;
    }
    if (workload_ == nullptr || workload_->cell() != cell) {
      workload_.reset();
      workload_ = std::make_shared<Workload>(loaded_, cell, *kernels_);
    }
    return workload_;
  }

  Instance& instance(sdk::Handle handle) {
    require(instances_.contains(handle), "handle " + std::to_string(handle), "is not live");
    return *instances_.at(handle);
  }

  std::string device_name_;
  std::vector<std::string> kernel_paths_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<Runtime> runtime_;
  std::unique_ptr<UserKernels> kernels_;
  std::optional<double> bandwidth_;
  std::string model_name_;
  std::shared_ptr<LoadedModel> loaded_;
  std::shared_ptr<Workload> workload_;
  std::map<sdk::Handle, std::unique_ptr<Instance>> instances_;
  sdk::Handle last_handle_ = 0;
};

}  // namespace

std::unique_ptr<sdk::Worker> make_worker(std::string device, std::vector<std::string> kernels) {
  return std::make_unique<DecodeWorker>(std::move(device), std::move(kernels));
}

}  // namespace abba::decode
