#include "tuner/workers/process_worker.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/child_process.hpp"
#include "base/json_text.hpp"
#include "tuner/workers/errors.hpp"
#include "tuner/workers/host.hpp"

namespace abba::tuner {
namespace {

using results::Status;
using sdk::Json;

constexpr double kSecondsToExit = 5;
constexpr double kRunsInAnInspection = 4;

class ProcessWorker final : public sdk::Worker {
 public:
  ProcessWorker(const std::vector<std::string>& arguments, const Timeouts& timeouts,
                base::ChildProcess::LineHandler on_log_line)
      : timeouts_(timeouts),
        on_log_line_(std::move(on_log_line)),
        child_(arguments, [this](const std::string& line) { log(line); }) {}

  ~ProcessWorker() override {
    if (busy_) return;
    child_.close_input();
    const double deadline = steady_seconds() + kSecondsToExit;
    try {
      while (const auto line = child_.read_line(deadline)) log(*line);
    } catch (const Interrupted&) {
      return;  // The child is killed instead.
    }
  }

  sdk::Description describe(const sdk::Cell& cell) override {
    const Json reply = ask("describe", {{"cell", cell}}, timeouts_.setup);
    if (const Json protocol = reply.value("protocol", Json()); protocol != sdk::kProtocol) {
      throw std::invalid_argument(fmt::format("the worker speaks protocol {:.20}, and abba {}",
                                              base::to_text(protocol), sdk::kProtocol));
    }
    auto description = read<sdk::Description>(reply);
    for (const sdk::Site& site : description.sites) sites_.insert(site.name);
    return description;
  }
  sdk::Prepared prepare(const sdk::Cell& cell, const sdk::Plan& plan) override {
    return read<sdk::Prepared>(ask("prepare", {{"cell", cell}, {"plan", plan}}, timeouts_.setup));
  }
  sdk::Timing run(sdk::Handle handle) override {
    return read<sdk::Timing>(ask("run", {{"handle", handle}}, timeouts_.run));
  }
  void release(sdk::Handle handle) override {
    ask("release", {{"handle", handle}}, timeouts_.setup);
  }
  sdk::Verification verify(sdk::Handle handle) override {
    return read<sdk::Verification>(
        ask("verify", {{"handle", handle}}, kRunsInAnInspection * timeouts_.run));
  }
  std::vector<sdk::KernelProfile> profile(sdk::Handle handle) override {
    const Json reply = ask("profile", {{"handle", handle}}, kRunsInAnInspection * timeouts_.run);
    auto kernels = read<std::vector<sdk::KernelProfile>>(reply.value("kernels", Json()));
    for (sdk::KernelProfile& kernel : kernels) complete_sites(kernel, sites_);
    return kernels;
  }
  double isolate(sdk::Handle handle, const std::string& site, const std::string& variant) override {
    const Json request = {{"handle", handle}, {"site", site}, {"variant", variant}};
    return read<sdk::Timing>(ask("isolate", request, kRunsInAnInspection * timeouts_.run)).seconds;
  }
  sdk::Decoded decode(sdk::Handle handle, const sdk::DecodeRequest& request) override {
    Json fields = request;
    fields["handle"] = handle;
    return read<sdk::Decoded>(ask("decode", fields, timeouts_.setup));
  }
  sdk::CheckReport check() override {
    return read<sdk::CheckReport>(ask("check", Json::object(), timeouts_.setup));
  }

 private:
  void log(const std::string& line) {
    if (!line.empty()) last_log_line_ = fmt::format("; it last said: {:.300}", line);
    if (on_log_line_) on_log_line_(line);
  }

  Fault malformed(std::string_view why) const {
    return {Status::kFailed, fmt::format("the worker's reply to '{}' is malformed: {}", op_, why)};
  }

  template <class T>
  T read(const Json& reply) const {
    try {
      return reply.get<T>();
    } catch (const std::exception& error) {
      throw malformed(error.what());
    }
  }

  // Null for a line of the engine's log. A reply may follow log text that lacked its newline.
  Json reply_in(std::string_view line) const {
    const size_t brace = line.find('{');
    if (brace == std::string::npos || line.find("\"id\"") == std::string::npos) return {};
    try {
      Json reply = base::parse_json(line.substr(brace));
      // An engine may log the request, which has the same id.
      const bool echo = reply == request_;
      return reply.value("id", Json()) == id_ && !echo ? reply : Json();
    } catch (const std::invalid_argument& error) {
      // A broken reply, such as one with a bare NaN, should not be waited out as a hang.
      for (const char* space : {"", " "}) {
        for (const char end : {',', '}'}) {
          const std::string own_id = fmt::format("\"id\":{}{}{}", space, id_, end);
          if (brace == 0 && line.find(own_id) != std::string::npos) throw malformed(error.what());
        }
      }
      return {};
    }
  }

  Json ask(const std::string& op, Json request, double timeout) {
    op_ = op;
    request.update({{"id", ++id_}, {"op", op}});
    last_log_line_.clear();
    child_.send(base::to_text(request) + '\n');
    request_ = std::move(request);
    busy_ = true;
    const double deadline = steady_seconds() + timeout;
    while (const auto line = child_.read_line(deadline)) {
      Json reply = reply_in(*line);
      if (reply.is_null()) {
        log(*line);
        continue;
      }
      busy_ = false;
      if (!reply.contains("error") || reply["error"].is_null()) return reply;
      const Json& error = reply["error"];
      const Json kind = reply.value("kind", Json());
      const std::string why = error.is_string() ? error.get<std::string>() : base::to_text(error);
      if (kind.is_null()) throw Fault(Status::kCrashed, why, sdk::FailureKind::kFatal);
      throw sdk::Failure(kind.get<sdk::FailureKind>(), why);
    }
    throw silence(timeout);
  }

  Fault silence(double timeout) const {
    const std::optional<int> status = child_.exit_status();
    if (!status) {
      return {Status::kTimedOut, fmt::format("the worker did not answer '{}' within {:g} s{}", op_,
                                             timeout, last_log_line_)};
    }
    const std::string why =
        fmt::format("the worker {} during '{}'{}",
                    base::describe_exit(child_.exit_status().value_or(0)), op_, last_log_line_);
    constexpr int kNotExecutable = 126, kNotFound = 127;  // From the shell.
    if (id_ == 1 && (*status == kNotExecutable || *status == kNotFound)) {
      return {Status::kFailed, why, sdk::FailureKind::kInvalidInput};
    }
    return {Status::kCrashed, why};
  }

  Timeouts timeouts_;
  std::set<std::string> sites_;  // Of the cells that it has described.
  base::ChildProcess::LineHandler on_log_line_;
  std::string op_, last_log_line_;
  Json request_;
  int64_t id_ = 0;
  bool busy_ = false;  // A request is unanswered.
  base::ChildProcess child_;
};

}  // namespace

void complete_sites(sdk::KernelProfile& kernel, const std::set<std::string>& known) {
  const std::string& name = kernel.site;
  if (name.empty()) kernel.site = fmt::to_string(fmt::join(kernel.sites, "+"));
  if (!kernel.sites.empty() || known.contains(name)) return;
  std::vector<std::string> parts;
  for (size_t at = 0; at <= name.size(); at += parts.back().size() + 1) {
    parts.push_back(name.substr(at, name.find('+', at) - at));
    if (!known.contains(parts.back())) return;
  }
  kernel.sites = std::move(parts);
}

std::unique_ptr<sdk::Worker> start_process_worker(
    const std::vector<std::string>& arguments, const Timeouts& timeouts,
    std::function<void(const std::string&)> on_log_line) {
  return std::make_unique<ProcessWorker>(arguments, timeouts, std::move(on_log_line));
}

}  // namespace abba::tuner
