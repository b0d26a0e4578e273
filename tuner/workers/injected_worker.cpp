#include "tuner/workers/injected_worker.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tuner/workers/kernel_log.hpp"

namespace abba::tuner {
namespace {

class InjectedWorker final : public sdk::Worker {
 public:
  InjectedWorker(WorkerSource source, std::filesystem::path library,
                 std::function<void(const std::string&)> say)
      : source_(std::move(source)), library_(std::move(library)), say_(std::move(say)) {}

  sdk::Description describe(const sdk::Cell& cell) override {
    cell_ = cell;
    sdk::Description description = worker_->describe(cell);
    sites_ = description.sites;
    return description;
  }
  sdk::Prepared prepare(const sdk::Cell& cell, const sdk::Plan& plan) override {
    const sdk::Prepared prepared = worker_->prepare(cell, plan);
    instances_[++last_handle_] = {prepared.handle, plan};
    return {last_handle_, prepared.plan};
  }
  sdk::Timing run(sdk::Handle handle) override {
    if (log_) throw std::logic_error("a worker that was profiled cannot be timed");
    return worker_->run(inner(handle));
  }
  void release(sdk::Handle handle) override {
    worker_->release(inner(handle));
    instances_.erase(handle);
  }
  sdk::Verification verify(sdk::Handle handle) override { return worker_->verify(inner(handle)); }
  double isolate(sdk::Handle handle, const std::string& site, const std::string& variant) override {
    return worker_->isolate(inner(handle), site, variant);
  }

  std::vector<sdk::KernelProfile> profile(sdk::Handle handle) override {
    if (!log_) restart_under_log();
    KernelTrace trace;
    // The first trace has a cold run, and whatever start-up and preparing launched.
    for (int pass = 0; pass < 2; ++pass) {
      worker_->run(inner(handle));
      trace = log_.value().take();
    }
    if (trace.launches.empty()) {
      throw sdk::Failure(sdk::FailureKind::kInvalidInput, log_.value().why_empty(trace));
    }
    for (const std::string& problem : trace.problems) say_("in the profile, " + problem);
    assign_sites(trace.kernels, sites_);
    return fold(std::move(trace));
  }

 private:
  struct Instance {
    sdk::Handle handle = 0;
    sdk::Plan plan;
  };

  sdk::Handle inner(sdk::Handle handle) const { return instances_.at(handle).handle; }

  void restart_under_log() {
    worker_.reset();  // Two models may not fit.
    log_.emplace(library_);
    try {
      worker_ = source_.command ? source_.command->start_unshared() : source_.start();
      worker_->describe(cell_);
      for (auto& [handle, instance] : instances_) {
        instance.handle = worker_->prepare(cell_, instance.plan).handle;
      }
    } catch (const Interrupted&) {
      throw;
    } catch (const std::exception& error) {
      // Whatever its kind, this has cost the handles.
      throw Fault(results::Status::kCrashed, fmt::format("under the profiler, {}", error.what()));
    }
  }

  WorkerSource source_;
  std::filesystem::path library_;
  std::function<void(const std::string&)> say_;
  sdk::Cell cell_;
  std::vector<sdk::Site> sites_;
  std::map<sdk::Handle, Instance> instances_;
  sdk::Handle last_handle_ = 0;
  std::optional<KernelLog> log_;
  std::unique_ptr<sdk::Worker> worker_ = source_.start();
};

}  // namespace

WorkerSource with_injection(WorkerSource source, const std::filesystem::path& library,
                            const std::function<void(const std::string&)>& say) {
  require_injection_library(library);
  source.start = [=] { return std::make_unique<InjectedWorker>(source, library, say); };
  return source;
}

void assign_sites(std::vector<sdk::KernelProfile>& kernels, const std::vector<sdk::Site>& sites) {
  bool any = false;
  for (sdk::KernelProfile& kernel : kernels) {
    const std::string path = '/' + kernel.site + '/';
    size_t innermost = 0;
    for (const sdk::Site& site : sites) {
      const size_t at = path.rfind('/' + site.name + '/');
      if (at == std::string::npos || at < innermost) continue;
      innermost = at;
      kernel.site = site.name;
      any = true;
    }
  }
  if (any || sites.empty()) return;
  std::vector<std::string> names(sites.size());
  std::ranges::transform(sites, names.begin(), &sdk::Site::name);
  for (sdk::KernelProfile& kernel : kernels) {
    kernel.site = fmt::to_string(fmt::join(names, "+"));
    kernel.sites = names;
  }
}

}  // namespace abba::tuner
