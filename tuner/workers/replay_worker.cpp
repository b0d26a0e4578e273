#include "tuner/workers/replay_worker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace abba::tuner {
namespace {

using results::Recording;
using Configuration = Recording::Configuration;

constexpr const char* kSite = "kernel";

// An instance is just its configuration, so a handle is an index.
class ReplayWorker final : public sdk::Worker {
 public:
  ReplayWorker(std::shared_ptr<const Recording> recording, size_t default_index)
      : recording_(std::move(recording)),
        default_(recording_->configurations[default_index].name),
        runs_(recording_->configurations.size()) {
    for (const Configuration& configuration : recording_->configurations) {
      handles_.emplace(configuration.name, std::ssize(handles_));
    }
  }

  sdk::Description describe(const sdk::Cell&) override {
    sdk::Description description{
        .workload = recording_->kernel,
        .environment = {{"device", recording_->device}, {"backend", "replay"}}};
    sdk::Site& site = description.sites.emplace_back(
        sdk::Site{.name = kSite, .default_variant = default_, .shape = recording_->problem_size});
    site.variants.reserve(recording_->configurations.size());
    for (const Configuration& configuration : recording_->configurations) {
      sdk::Json::object_t parameters;
      for (size_t i = 0; i < configuration.values.size(); ++i) {
        parameters.emplace(recording_->parameters[i], configuration.values[i]);
      }
      site.variants.push_back({.name = configuration.name,
                               .fingerprint = recording_->checksum,
                               .parameters = std::move(parameters)});
    }
    return description;
  }

  sdk::Prepared prepare(const sdk::Cell&, const sdk::Plan& plan) override {
    const auto choice = plan.find(kSite);
    const sdk::Handle handle = handles_.at(choice == plan.end() ? default_ : choice->second);
    const std::string& failure = recording_->configurations[handle].failure;
    if (failure.empty()) return {handle};
    throw sdk::Failure(sdk::FailureKind::kInvalidPlan,
                       fmt::format("recorded as failed: {:.200}", failure));
  }

  // A fresh instance goes on where the last stopped, or every replicate would be the same.
  sdk::Timing run(sdk::Handle handle) override {
    const std::vector<double>& samples = recording_->configurations.at(handle).seconds;
    return {samples[runs_[handle]++ % samples.size()]};
  }

  void release(sdk::Handle) override {}

 private:
  std::shared_ptr<const Recording> recording_;
  std::string default_;
  std::vector<size_t> runs_;
  std::unordered_map<std::string_view, sdk::Handle> handles_;
};

}  // namespace

WorkerSource replay_source(Recording recording, const std::string& label) {
  const std::vector<Configuration>& all = recording.configurations;
  const auto ran = [](const Configuration& configuration) { return configuration.failure.empty(); };
  const size_t default_index = std::ranges::find_if(all, ran) - all.begin();
  if (default_index == all.size()) {
    if (std::ranges::count(all, results::kNoTime, &Configuration::failure) > 0) {
      throw std::invalid_argument(
          fmt::format("{}: a replay needs times, and it has none{}; `abba import` reads it", label,
                      recording.objective.empty()
                          ? ""
                          : fmt::format(", as its objective is '{:.100}'", recording.objective)));
    }
    throw std::invalid_argument(fmt::format(
        "{}: every configuration failed, the first with: {:.200}", label, all.at(0).failure));
  }
  if (recording.kernel.empty()) recording.kernel = label;
  // So that a replay is never taken for a measurement of the device itself.
  recording.device = (recording.device.empty() ? "unknown device" : recording.device) + " (replay)";
  return {"replay",
          [shared = std::make_shared<const Recording>(std::move(recording)), default_index] {
            return std::make_unique<ReplayWorker>(shared, default_index);
          }};
}

}  // namespace abba::tuner
