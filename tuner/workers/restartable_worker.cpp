#include "tuner/workers/restartable_worker.hpp"

#include <fmt/format.h>

#include <cmath>
#include <future>

#include "tuner/space/plans.hpp"
#include "tuner/workers/shared_cores.hpp"

namespace abba::tuner {
namespace {

using results::Status;

class WorkerTime {
 public:
  explicit WorkerTime(Host& host) : host_(host), started_(host.now()) {}
  ~WorkerTime() { host_.worker_seconds += host_.now() - started_; }

 private:
  Host& host_;
  double started_;
};

void check_seconds(double seconds) {
  if (!std::isfinite(seconds) || seconds <= 0) {
    throw Fault(Status::kFailed, fmt::format("the worker timed a run at {} s", seconds));
  }
}

}  // namespace

template <class Request>
auto RestartableWorker::call(const Request& request) {
  check_interrupt();
  try {
    const WorkerTime counted(host_);
    try {
      return request();
    } catch (const sdk::Failure& failure) {
      if (failure.kind() == sdk::FailureKind::kFatal) throw Fault(Status::kCrashed, failure.what());
      throw Fault(Status::kFailed, failure.what(), failure.kind());
    }
  } catch (const Fault& fault) {
    if (fault.poisons_worker()) stop();
    throw;
  }
}

// Few engines say that memory is what they lacked, so whatever else fails while setting up is also
// tried again alone.
template <class Request>
auto RestartableWorker::making_room(Step step, const Request& request) {
  std::string why;
  try {
    return request();
  } catch (const Fault& fault) {
    const bool unexplained = fault.objection().status == Status::kCrashed;
    const bool crowded = fault.refusal() == sdk::FailureKind::kOutOfMemory ||
                         (step == Step::kSettingUp && unexplained);
    if (!crowded || neighbour_ == nullptr || !neighbour_->worker_) throw;
    why = fmt::format("{} failed beside {}: {}", name(), neighbour_->name(), fault.what());
  }
  neighbour_->stop();
  auto result = request();
  take_turns(why);
  return result;
}

void RestartableWorker::take_turns(const std::string& why) {
  why_turns_ = why;
  if (neighbour_ != nullptr) neighbour_->why_turns_ = why;
}

RestartableWorker::RestartableWorker(Host& host, WorkerSource source, sdk::Cell cell,
                                     RestartableWorker* neighbour)
    : host_(host), source_(std::move(source)), cell_(std::move(cell)), neighbour_(neighbour) {
  if (neighbour_ != nullptr) why_turns_ = neighbour_->why_turns_;
  host_.take_turn(source_.device_hint);
  description_ = start();
  check_description(description_);
  if (const auto id = description_.environment.find("device_id");
      id != description_.environment.end()) {
    host_.take_turn(id->second, [&] { stop(); });
    if (!worker_) description_ = start();  // The first bandwidth was measured on a busy device.
  }
  if (neighbour_ != nullptr) neighbour_->neighbour_ = this;
}

sdk::Description RestartableWorker::start() {
  if (neighbour_ != nullptr && !why_turns_.empty()) neighbour_->stop();
  const double started = host_.now();
  sdk::Description description = making_room(Step::kSettingUp, [&] {
    return call([&] {
      worker_.reset();  // One that refused may still hold memory.
      worker_ = source_.start();
      return worker_->describe(cell_);
    });
  });
  start_up_seconds_ = host_.now() - started;
  complete(description);
  return description;
}

void RestartableWorker::complete(sdk::Description& description) const {
  description.environment.insert(source_.environment.begin(), source_.environment.end());
  if (source_.review) source_.review(description);
}

void RestartableWorker::ensure_started() {
  if (worker_) return;
  // These are no Faults, since no plan is to blame for them.
  try {
    if (sdk::Json(start().sites) == sdk::Json(description_.sites)) return;
  } catch (const Fault& fault) {
    throw std::runtime_error(fmt::format("the worker could not be restarted: {}", fault.what()));
  }
  throw std::runtime_error("the worker's variants changed during the run; was it rebuilt?");
}

// Touches nothing but this object. A failure leaves it stopped, to be met again by
// ensure_started().
std::optional<sdk::Description> RestartableWorker::restart_unseen() {
  worker_.reset();
  ++generation_;
  try {
    worker_ = source_.start();
    sdk::Description description = worker_->describe(cell_);
    if (sdk::Json(description.sites) == sdk::Json(description_.sites)) return description;
  } catch (const std::exception&) {
    // An interrupt is thrown again by the next call.
  }
  worker_.reset();
  return std::nullopt;
}

void RestartableWorker::restart(RestartableWorker& first, RestartableWorker& second) {
  if (first.source_.own_process && second.source_.own_process) {
    const WorkerTime counted(first.host_);
    auto pending = std::async(std::launch::async, &RestartableWorker::restart_unseen, &second);
    for (auto [each, description] :
         {std::pair(&first, first.restart_unseen()), {&second, pending.get()}}) {
      // Two that fit together may still be unable to load together.
      if (!description) each->source_.own_process = false;
      if (description) each->complete(*description);
    }
  } else {
    first.stop();
    second.stop();
  }
  first.ensure_started();
  second.ensure_started();
}

void RestartableWorker::stop() {
  const WorkerTime counted(host_);
  worker_.reset();
  ++generation_;
}

RestartableWorker::Instance::Instance(RestartableWorker& owner, const sdk::Plan& plan)
    : owner_(owner) {
  const sdk::Prepared prepared = owner_.making_room(Step::kSettingUp, [&] {
    owner_.ensure_started();
    return owner_.call([&] { return owner_.worker_->prepare(owner_.cell_, plan); });
  });
  handle_ = prepared.handle;
  generation_ = owner_.generation_;
  for (const auto& [site, variant] : plan) {
    if (prepared.plan && !prepared.plan->contains(site)) idle_sites_.insert(site);
  }
}

RestartableWorker::Instance::~Instance() {
  if (!alive()) return;
  try {
    owner_.call([&] { owner_.worker_->release(handle_); });
  } catch (const std::exception&) {
    owner_.stop();  // This frees the handle too, and an interrupt is thrown again by the next call.
  }
}

sdk::Worker& RestartableWorker::Instance::worker() {
  if (!alive()) throw Fault(Status::kCrashed, "the worker that held this plan has ended");
  return *owner_.worker_;
}

// Times can be compared only for the same work, whatever the plan or the side.
void RestartableWorker::check_work(const sdk::Timing& timing) {
  if (!tokens_ && neighbour_ != nullptr) tokens_ = neighbour_->tokens_;
  if (!timing.tokens) return;
  const int64_t tokens = *timing.tokens, first = tokens_.value_or(tokens);
  tokens_ = first;
  if (tokens == first) return;
  throw Fault(Status::kFailed,
              fmt::format("a run did other work than the first: {} tokens, not {}", tokens, first));
}

sdk::Timing RestartableWorker::Instance::run() {
  warn_of_shared_cores(owner_.host_, owner_.description_.environment);
  sdk::Timing timing = owner_.making_room(
      Step::kRunning, [&] { return owner_.call([&] { return worker().run(handle_); }); });
  check_seconds(timing.seconds);
  owner_.check_work(timing);
  return timing;
}

sdk::Verification RestartableWorker::Instance::verify() {
  return owner_.making_room(Step::kRunning,
                            [&] { return owner_.call([&] { return worker().verify(handle_); }); });
}

std::vector<sdk::KernelProfile> RestartableWorker::Instance::profile() {
  return owner_.call([&] { return worker().profile(handle_); });
}

double RestartableWorker::Instance::isolate(const std::string& site, const std::string& variant) {
  const double seconds = owner_.call([&] { return worker().isolate(handle_, site, variant); });
  check_seconds(seconds);
  return seconds;
}

sdk::Decoded RestartableWorker::Instance::decode(const sdk::DecodeRequest& request) {
  warn_of_shared_cores(owner_.host_, owner_.description_.environment);
  return owner_.making_room(Step::kRunning, [&] {
    return owner_.call([&] { return worker().decode(handle_, request); });
  });
}

}  // namespace abba::tuner
