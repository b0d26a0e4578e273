// abba-bench: a Google Benchmark for every variant at every site of a model's decode step.

#include <benchmark/benchmark.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "decode/bench/rotation.hpp"
#include "decode/bench/traffic.hpp"
#include "decode/run/runtime.hpp"
#include "decode/user/user_kernels.hpp"
#include "kernels/common/require.hpp"

namespace abba::bench {
namespace {

constexpr int kBadInput = 2;
constexpr int kNotMeasured = 3;

struct Options {
  std::string device = "auto";
  std::vector<std::string> models;
  std::vector<std::string> kernels;
  decode::Cell cell;
  std::string launch = "serial";
};

class Suite {
 public:
  explicit Suite(const Options& options)
      : kernels_(options.kernels), device_(open_device(kernels_.device_for(options.device))) {}

  [[nodiscard]] bool failed() const { return failed_; }

  void add(const Options& options) {
    overlap_ = options.launch == "overlapped";
    require(!overlap_ || device_->capabilities().architecture >= 90, "--launch overlapped",
            "needs a GPU of sm_90 or later");
    std::vector<std::string> models = options.models;
    if (models.empty() && !kernels_.model().empty()) models = {kernels_.model()};
    bool any = false;
    if (models.empty() && device_->capabilities().backend == Backend::cuda) {
      models = {"bonsai-27b", "bonsai-8b", "gemma4-12b", "gemma4-12b-q4"};
    } else if (models.empty()) {
      models = {"bonsai-mini", "gemma4-mini"};
    }
    for (const std::string& name : models) {
      const decode::Model model = decode::load_model(name);
      for (const decode::Site& site : decode::sites_of(*device_, model, options.cell)) {
        std::vector<const Variant*> variants = variants_for(site.call, device_->capabilities());
        std::erase_if(variants, [&](const Variant* variant) { return kernels_.owns(*variant); });
        const std::vector<const Variant*> users = kernels_.offer(*device_, site.name, {site.call});
        if (users.empty() && !options.kernels.empty()) continue;
        variants.insert(variants.end(), users.begin(), users.end());
        add_site(model.name + "/" + site.name, site.call, variants,
                 "/batch:" + std::to_string(options.cell.batch));
        any = true;
      }
    }
    require(any, "--kernel", "is for no site of these models");
    for (const auto& [key, value] : kernels_.records()) benchmark::AddCustomContext(key, value);
    bandwidth_ = measure_bandwidth(*device_);
    benchmark::AddCustomContext("device", device_->name());
    benchmark::AddCustomContext("bandwidth", std::to_string(static_cast<int64_t>(bandwidth_)));
    benchmark::AddCustomContext("context", std::to_string(options.cell.context));
    benchmark::AddCustomContext("launch", options.launch);
  }

 private:
  void add_site(const std::string& site, const Call& call,
                const std::vector<const Variant*>& variants, const std::string& suffix) {
    for (const Variant* variant : variants) {
      const std::string name = std::string(site).append("/").append(variant->name).append(suffix);
      benchmark::RegisterBenchmark(
          name.c_str(),
          [this, site, call, variant](benchmark::State& state) {
            try {
              measure(state, site, call, *variant);
            } catch (const std::exception& error) {
              // A user's combination that does not compile or launch is passed over.
              const bool refused = dynamic_cast<const std::invalid_argument*>(&error) != nullptr;
              failed_ |= !refused || !kernels_.owns(*variant);
              state.SkipWithError(error.what());
            }
          })
          ->UseManualTime()
          ->Unit(benchmark::kMicrosecond);
    }
  }

  // An iteration is one launch. A site's variants follow each other, and share its inputs.
  void measure(benchmark::State& state, const std::string& site, const Call& call,
               const Variant& variant) {
    if (!rotation_ || held_ != std::pair(site, variant.order)) {
      rotation_.emplace(*device_, call, variant.order);
      held_ = {site, variant.order};
    }
    // On a GPU this is a graph: a host takes longer over a launch than a small kernel runs.
    const decode::Schedule schedule = rotation_->schedule(variant, overlap_);
    const auto launch_all = runtime_->compile(schedule);
    rotation_->time(launch_all);  // loads the kernel
    double seconds = 0;
    while (state.KeepRunningBatch(rotation_->launches())) {
      const double sample = rotation_->time(launch_all);
      state.SetIterationTime(sample);
      seconds += sample;
    }
    const double rate = static_cast<double>(bytes_moved(call) * state.iterations()) / seconds;
    state.counters["GB/s"] = rate / 1e9;
    state.counters["roofline_fraction"] = rate / bandwidth_;
    state.SetLabel(signature_of(call).shape);
  }

  decode::UserKernels kernels_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<decode::Runtime> runtime_ = decode::make_runtime(*device_);
  double bandwidth_ = 0;
  std::optional<Rotation> rotation_;
  std::pair<std::string, Order> held_;
  bool overlap_ = false;
  bool failed_ = false;
};

int run(int argc, char** argv) {
  Options options;
  CLI::App app("Times every variant at a model's sites, alone and with a cold cache.");
  app.footer("Example: abba-bench --model bonsai-mini --benchmark_filter=ffn_down");
  app.add_option("--device", options.device, "auto, cpu or cuda:N")->capture_default_str();
  app.add_option("--model", options.models, "A preset or a checkpoint; repeatable")
      ->allow_extra_args(false);
  app.add_option("--kernel", options.kernels,
                 "A kernel of your own: time only its sites; repeatable")
      ->allow_extra_args(false);
  app.add_option("--batch", options.cell.batch, "Sequences")
      ->check(CLI::Range(1, decode::kMaxBatch))
      ->capture_default_str();
  app.add_option("--context", options.cell.context, "Tokens that attention reads")
      ->check(CLI::Range(1, decode::kMaxContext))
      ->capture_default_str();
  app.add_option("--launch", options.launch, "Whether a launch may start before the last one ends")
      ->check(CLI::IsMember({"serial", "overlapped"}))
      ->capture_default_str();
  // The library takes its own flags out of argv, and answers --help.
  static const std::string help = app.help();
  benchmark::Initialize(&argc, argv, [] {
    std::cout << help << std::flush;
    benchmark::PrintDefaultHelp();
  });
  app.parse(argc, argv);

  Suite suite(options);
  suite.add(options);
  if (benchmark::RunSpecifiedBenchmarks() == 0) return kBadInput;  // it has said why
  return suite.failed() ? kNotMeasured : 0;
}

int fail(const std::exception& error, int status) {
  std::cerr << "abba-bench: " << error.what() << '\n';
  return status;
}

}  // namespace
}  // namespace abba::bench

int main(int argc, char** argv) {
  using namespace abba::bench;
  try {
    return run(argc, argv);
  } catch (const CLI::ParseError& error) {
    return fail(error, kBadInput);
  } catch (const std::invalid_argument& error) {
    return fail(error, kBadInput);
  } catch (const std::exception& error) {
    return fail(error, kNotMeasured);
  }
}
