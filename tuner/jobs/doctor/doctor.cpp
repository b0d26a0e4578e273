#include "tuner/jobs/doctor/doctor.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tuner/jobs/doctor/protocol_check.hpp"
#include "tuner/measure/plan_checker.hpp"
#include "tuner/measure/statistics.hpp"
#include "tuner/space/plans.hpp"

namespace abba::tuner {
namespace {

using Result = Finding::Result;
using Outcome = std::pair<Result, std::string>;

class Examination {
 public:
  Examination(Host& host, const DoctorRequest& request) : host_(host), request_(request) {}

  Findings run() {
    host_.take_turn(request_.device_hint);
    const double started = host_.now();
    first_description_ = check_protocol(request_.command, request_.cell, request_.timeouts,
                                        request_.on_log_line, findings_);
    protocol_seconds_ = host_.now() - started;
    if (first_description_.is_null() || !check("describe", &Examination::describe) ||
        !check("run", &Examination::time)) {
      return findings_;
    }
    check("verify", &Examination::verify);
    check("invalid plans", &Examination::refuse);
    if (request_.most_variants > 0) check_variants();
    check("profile", &Examination::profile);
    return findings_;
  }

 private:
  // Returns whether it did not fail.
  bool check(const std::string& name, const auto& step) {
    Outcome outcome;
    try {
      outcome = std::invoke(step, this);
    } catch (const Interrupted&) {
      throw;
    } catch (const std::exception& error) {
      outcome = {Result::kFailed, error.what()};
    }
    findings_.push_back({name, outcome.first, outcome.second});
    return outcome.first != Result::kFailed;
  }

  Outcome describe() {
    // The worker has shown how long it needs, so silence past that is not worth ten minutes.
    Timeouts timeouts = request_.timeouts;
    timeouts.setup = std::min(timeouts.setup, 3 * protocol_seconds_ + timeouts.run);
    const auto start = [this, timeouts] {
      return start_process_worker(request_.command, worker_ ? request_.timeouts : timeouts,
                                  request_.on_log_line);
    };
    try {
      worker_.emplace(host_, WorkerSource{.start = start}, request_.cell);
    } catch (const Fault& fault) {
      if (fault.objection().status != results::Status::kTimedOut) throw;
      return {Result::kFailed,
              "it answers only once its input closes; read a line at a time, "
              "and flush standard output after each reply"};
    }
    const sdk::Description& description = worker().description();
    if (sdk::Json(first_description_.get<sdk::Description>().sites) !=
        sdk::Json(description.sites)) {
      return {Result::kFailed,
              "two starts gave different sites, so a tune could not restart it; "
              "does a fingerprint hash an address or a time?"};
    }
    size_t variants = 0;
    for (const sdk::Site& site : description.sites) variants += site.variants.size();
    const std::string summary =
        fmt::format("{} on {}; sites: {}, variants: {}; started in {:.1f} s", description.workload,
                    description.environment.at("device"), description.sites.size(), variants,
                    worker().start_up_seconds());
    defaults_ = default_plan(description);
    if (variants > description.sites.size()) return {Result::kOk, summary};
    return {Result::kWarning, summary + "; there is nothing to choose"};
  }

  Outcome time() {
    std::optional<RestartableWorker::Instance> first(std::in_place, worker(), defaults_);
    RestartableWorker::Instance second(worker(), defaults_);
    first->run();
    first.reset();  // The second must outlive it.
    if (!second.alive()) {
      return {Result::kFailed,
              R"('release' failed or got no reply; free the instance, and answer {"id": ...})"};
    }
    second.run();
    std::vector<double> seconds(5);
    std::string spoiled;
    const double started = host_.now();
    for (double& sample : seconds) {
      const sdk::Timing timing = second.run();
      sample = timing.seconds;
      spoiled = timing.spoiled;
    }
    const double each = (host_.now() - started) / static_cast<double>(seconds.size());
    const auto [least, most] = std::ranges::minmax(seconds);
    if (least > 1.1 * each) {
      return {Result::kWarning, fmt::format("it reports {:.3g} s for a run that it answers in "
                                            "{:.3g} s; is 'seconds' in seconds?",
                                            least, each)};
    }
    if (!spoiled.empty()) return {Result::kWarning, "a run was spoiled: " + spoiled};
    return {Result::kOk, fmt::format("{:.3g} s; five runs spread over {:.1f}%", median(seconds),
                                     100 * (most - least) / least)};
  }

  // Before and after a run, which shows state that is not reset.
  static results::Inspection inspect(RestartableWorker::Instance& instance) {
    results::Inspection inspection{instance.idle_sites(), instance.verify()};
    instance.run();
    inspection.stable = instance.verify().bits == inspection.verification.bits;
    return inspection;
  }

  Outcome verify() {
    RestartableWorker::Instance instance(worker(), defaults_), twin(worker(), defaults_);
    results::Inspection inspection;
    try {
      inspection = inspect(instance);
    } catch (const Fault& fault) {
      if (!fault.refusal()) throw;
      return {Result::kAbsent, fmt::format("{}; a tune needs --bits ignore", fault.what())};
    }
    const std::string& bits = inspection.verification.bits;
    if (bits.empty()) return {Result::kAbsent, "'bits' is empty; a tune needs --bits ignore"};
    if (const auto defect = defect_of(inspection, results::BitsPolicy::kKeep)) {
      return {Result::kFailed, defect->why};
    }
    if (twin.verify().bits != bits) {
      return {Result::kFailed, "two instances of one plan give different bits"};
    }
    baseline_ = inspection;
    return {Result::kOk, fmt::format("bits {:.40}, the same each time", bits)};
  }

  Outcome refuse() {
    if (defaults_.empty()) return {Result::kAbsent, "there are no sites"};
    try {
      const RestartableWorker::Instance instance(
          worker(), with(defaults_, {{defaults_.begin()->first, "no-such"}}));
    } catch (const Fault& fault) {
      if (!fault.poisons_worker()) return {Result::kOk, "refused"};
      return {Result::kWarning, R"(refuse them with "kind": "invalid-plan", to spare a restart)"};
    }
    return {Result::kWarning, "it took a variant that does not exist; does it read the plan?"};
  }

  Outcome try_variant(const sdk::Site& site, const sdk::Variant& variant) {
    try {
      RestartableWorker::Instance instance(worker(), with(defaults_, {{site.name, variant.name}}));
      instance.run();
      if (!baseline_) return {};
      const results::Inspection inspection = inspect(instance);
      if (const auto defect = defect_of(inspection, results::BitsPolicy::kKeep)) {
        worker().stop();  // It may have written over the weights.
        return {Result::kFailed, defect->why};
      }
      if (inspection.verification.bits == baseline_->verification.bits) return {};
      ++other_bits_;
      if (variant.numerics.empty() || inspection.idle_sites != baseline_->idle_sites ||
          variant.numerics != variant_named(site, site.default_variant).numerics) {
        return {};
      }
      return {Result::kFailed, fmt::format("its bits differ from those of {}, though both are of "
                                           "class {}",
                                           site.default_variant, variant.numerics)};
    } catch (const Fault& fault) {
      const bool refused = fault.refusal() && !fault.poisons_worker();
      return {refused ? Result::kWarning : Result::kFailed, fault.what()};
    }
  }

  // A round gives each site its next variant, so that a limit leaves no site out.
  void check_variants() {
    worker()
        .stop();  // The next start has the full time limit, which a variant's compiler may need.
    int64_t tried = 0, sound = 0, all = 0;
    for (size_t round = 0, left = 1; left > 0; ++round) {
      left = 0;
      for (const sdk::Site& site : worker().description().sites) {
        if (round >= site.variants.size()) continue;
        ++left;
        const sdk::Variant& variant = site.variants[round];
        if (variant.name == site.default_variant || ++all > request_.most_variants) continue;
        ++tried;
        check(site.name + '=' + variant.name, [&](auto) { return try_variant(site, variant); });
        if (findings_.back().result != Result::kOk) continue;
        findings_.pop_back();
        ++sound;
      }
    }
    findings_.push_back(
        {"variants", sound == tried ? Result::kOk : Result::kWarning,
         fmt::format("{} of {} besides the defaults were tried, and {} are sound{}", tried, all,
                     sound, baseline_ ? fmt::format("; {} give other bits", other_bits_) : "")});
  }

  Outcome profile() {
    RestartableWorker::Instance instance(worker(), defaults_);
    std::vector<sdk::KernelProfile> kernels;
    try {
      kernels = instance.profile();
    } catch (const Fault& fault) {
      if (!fault.refusal()) return {Result::kWarning, fault.what()};
      return {Result::kAbsent,
              fmt::format("{}; --profile-kernels records CUDA kernels for it", fault.what())};
    }
    std::string detail = fmt::format("{} kernels", kernels.size());
    if (!kernels.empty() && !kernels[0].missing.empty()) {
      detail += "; no counters: " + kernels[0].missing;
    }
    return {Result::kOk, detail};
  }

  RestartableWorker& worker() { return worker_.value(); }

  Host& host_;
  const DoctorRequest& request_;
  Findings findings_;
  sdk::Json first_description_;
  double protocol_seconds_ = 0;
  std::optional<RestartableWorker> worker_;
  Plan defaults_;
  std::optional<results::Inspection> baseline_;
  int other_bits_ = 0;
};

}  // namespace

Findings check_worker(Host& host, const DoctorRequest& request) {
  return Examination(host, request).run();
}

}  // namespace abba::tuner
