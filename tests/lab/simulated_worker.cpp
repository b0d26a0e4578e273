#include "tests/lab/simulated_worker.hpp"

#include <algorithm>
#include <csignal>
#include <numbers>

namespace abba::simulation {
namespace {

using results::Status;
using sdk::FailureKind;

constexpr double kBandwidth = 1e9;
constexpr int64_t kBytes = 4'000'000;

// The variants that run, by site.
std::map<std::string, const Variant*> active(const Engine& engine, const sdk::Plan& plan) {
  std::map<std::string, const Variant*> variants;
  std::vector<std::string> idle;
  for (const Site& site : engine.sites) {
    const auto choice = plan.find(site.name);
    const auto variant = std::find_if(
        site.variants.begin(), site.variants.end(),
        [&](const auto& v) { return choice == plan.end() || v.name == choice->second; });
    variants[site.name] = &*variant;
    idle.push_back(variant->idles);
  }
  for (const std::string& site : idle) variants.erase(site);
  return variants;
}

class SimulatedWorker final : public sdk::Worker {
 public:
  explicit SimulatedWorker(World& world)
      : world_(world), machine_(world.engine.machine), process_(++world.starts) {
    world_.clock += machine_.start_seconds;
  }

  sdk::Description describe(const sdk::Cell& cell) override {
    begin("describe");
    cell_ = cell;
    const Engine& engine = world_.engine;
    sdk::Description description{cell.model.empty() ? "simulated" : cell.model,
                                 engine.environment,
                                 {},
                                 true,
                                 kBandwidth,
                                 engine.plans,
                                 engine.questions,
                                 world_.rounding_hides_bits,
                                 engine.skipped_plans};
    for (const Site& site : engine.sites) {
      description.sites.push_back(
          {site.name, site.variants.front().name, {}, "gemv", "8x8", "f32"});
      for (const Variant& variant : site.variants) {
        description.sites.back().variants.push_back(
            {variant.name, variant.numerics, variant.fingerprint, {}, variant.skipped_by_default});
      }
    }
    return description;
  }

  sdk::Prepared prepare(const sdk::Cell&, const sdk::Plan& plan) override {
    begin("prepare");
    world_.clock += machine_.prepare_seconds;
    Instance instance{active(world_.engine, plan), world_.true_seconds(plan)};
    if (instance.has(Flaw::kNoMemory)) throw sdk::Failure(FailureKind::kOutOfMemory, "no memory");
    instance.seconds *= 1 + machine_.instance_bias * normal();
    if (!instances_.empty()) instance.seconds *= 1 + machine_.second_instance;
    const sdk::Plan effective = instance.plan();
    instances_[++last_handle_] = std::move(instance);
    world_.most_handles = std::max(world_.most_handles, instances_.size());
    return {last_handle_, effective};
  }

  sdk::Timing run(sdk::Handle handle) override {
    begin("run");
    sdk::Plan plan = instances_.at(handle).plan();
    world_.on_run(plan);
    const double drift = machine_.drift * std::sin(2 * std::numbers::pi * world_.clock / 60);
    sdk::Timing timing{execute(handle).seconds * (1 + drift) * (1 + machine_.noise * normal()), 1,
                       kBytes};
    if (uniform() < machine_.outliers) timing.seconds *= 1.03 + 0.27 * uniform();
    if (uniform() < machine_.spoiled) {
      timing.seconds *= 2;
      timing.spoiled = "throttled";
    }
    world_.disturb({timing, cell_, plan, previous_plan_, ++instances_.at(handle).runs, process_});
    previous_plan_ = std::move(plan);
    world_.clock += timing.seconds;
    ++world_.runs;
    if (profiled_) ++world_.runs_after_a_profile;
    return timing;
  }

  void release(sdk::Handle handle) override {
    begin("release");
    instances_.erase(handle);
  }

  sdk::Verification verify(sdk::Handle handle) override {
    begin("verify");
    if (!world_.engine.verifies) throw unsupported("verify");
    const Instance& instance = execute(handle);
    world_.clock += 8 * instance.seconds;
    sdk::Verification verification{bits_of(instance), "tokens", !instance.has(Flaw::kNan)};
    if (world_.rounding_hides_bits) verification.bits = "rounded";
    if (world_.engine.has_reference) {
      verification.tolerance_used = instance.has(Flaw::kOutOfTolerance) ? 7 : 0.5;
    }
    return verification;
  }

  std::vector<sdk::KernelProfile> profile(sdk::Handle handle) override {
    begin("profile");
    world_.clock += machine_.profile_seconds;
    profiled_ = true;
    std::vector<sdk::KernelProfile> kernels;
    for (const auto& [site, variant] : execute(handle).variants) {
      const double seconds =
          variant->isolated_seconds > 0 ? variant->isolated_seconds : variant->seconds;
      kernels.push_back({.site = site,
                         .name = variant->name + "_kernel",
                         .launches = 1,
                         .seconds = seconds,
                         .grid = {{8, 1, 1}},
                         .theoretical_occupancy = 0.75,
                         .achieved_occupancy = 0.01 * static_cast<double>(variant->name.size())});
    }
    return kernels;
  }

  sdk::Decoded decode(sdk::Handle handle, const sdk::DecodeRequest& request) override {
    const Instance& instance = execute(handle);
    return {request.prompts, {bits_of(instance)}, instance.seconds, kBytes, 1};
  }

  sdk::CheckReport check() override {
    sdk::CheckReport report{world_.engine.environment};
    for (const Site& site : world_.engine.sites) {
      for (const Variant& variant : site.variants) {
        const bool passed = variant.flaw == Flaw::kNone;
        report.checks.push_back({site.name, variant.name, passed, passed ? 0.5 : NAN, 1});
      }
    }
    return report;
  }

 private:
  struct Instance {
    std::map<std::string, const Variant*> variants;
    double seconds = 0;
    int64_t runs = 0;

    sdk::Plan plan() const {
      sdk::Plan effective;
      for (const auto& [site, variant] : variants) effective[site] = variant->name;
      return effective;
    }
    bool has(Flaw flaw) const {
      return std::any_of(variants.begin(), variants.end(),
                         [&](const auto& entry) { return entry.second->flaw == flaw; });
    }
  };

  double normal() { return std::normal_distribution<double>()(world_.random); }
  double uniform() { return std::uniform_real_distribution<double>()(world_.random); }

  void begin(std::string_view op) {
    world_.on_request(op);
    if (poisoned_) throw sdk::Failure(FailureKind::kFatal, "an illegal memory access");
  }

  const Instance& execute(sdk::Handle handle) {
    const Instance& instance = instances_.at(handle);
    if (instance.has(Flaw::kCrash)) {
      if (world_.real_faults) std::raise(SIGKILL);
      throw tuner::Fault(Status::kCrashed, "died");
    }
    if (instance.has(Flaw::kHang)) {
      while (world_.real_faults) pause();
      throw tuner::Fault(Status::kTimedOut, "hung");
    }
    if (instance.has(Flaw::kIllegalAccess)) {
      poisoned_ = true;
      begin("fault");
    }
    return instance;
  }

  std::string bits_of(const Instance& instance) {
    std::string order;
    for (const auto& [site, variant] : instance.variants) {
      const std::string& real =
          variant->true_numerics.empty() ? variant->numerics : variant->true_numerics;
      if (real != "exact") order += site + real;
    }
    if (instance.has(Flaw::kRace)) order += std::to_string(world_.random());
    return std::to_string(std::hash<std::string>()(order));
  }

  World& world_;
  const Machine& machine_;
  int64_t process_;
  sdk::Cell cell_;
  sdk::Plan previous_plan_;
  std::map<sdk::Handle, Instance> instances_;
  sdk::Handle last_handle_ = 0;
  bool poisoned_ = false, profiled_ = false;
};

}  // namespace

std::unique_ptr<sdk::Worker> World::start_worker() {
  return std::make_unique<SimulatedWorker>(*this);
}

tuner::WorkerSource World::source() {
  return {"simulator", [this] { return start_worker(); }};
}

tuner::Host World::host() {
  tuner::Host host;
  host.now = [this] { return clock; };
  return host;
}

double World::true_seconds(const sdk::Plan& plan) const {
  const auto variants = active(engine, plan);
  double seconds = 0;
  for (const auto& [site, variant] : variants) seconds += variant->seconds;
  for (const Interaction& interaction : engine.interactions) {
    const auto in_force = [&](const auto& choice) {
      return variants.contains(choice.first) && variants.at(choice.first)->name == choice.second;
    };
    if (std::all_of(interaction.plan.begin(), interaction.plan.end(), in_force)) {
      seconds += interaction.seconds;
    }
  }
  return seconds;
}

}  // namespace abba::simulation
