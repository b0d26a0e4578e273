// The input is all that a worker prints. This file takes the place of child_process.cpp.

#include "base/child_process.hpp"
#include "base/json_text.hpp"
#include "tests/fuzz/target.hpp"
#include "tuner/space/plans.hpp"
#include "tuner/workers/errors.hpp"
#include "tuner/workers/host.hpp"
#include "tuner/workers/process_worker.hpp"

namespace abba::base {

ChildProcess::Pipe::Pipe() = default;
// NOLINTNEXTLINE(performance-unnecessary-value-param): the real one keeps its handler.
ChildProcess::ChildProcess(const std::vector<std::string>&, LineHandler, const Surroundings&) {}
ChildProcess::~ChildProcess() = default;
void ChildProcess::close_input() {}
std::string describe_exit(int) { return "ended"; }

std::optional<std::string> ChildProcess::read_line(double) {
  if (fuzz::input.empty()) return std::nullopt;
  const std::string line(fuzz::input.substr(0, fuzz::input.find('\n')));
  fuzz::input.remove_prefix(std::min(line.size() + 1, fuzz::input.size()));
  return line;
}

}  // namespace abba::base

namespace abba::tuner {
namespace {

// Goes on after a fault, so that one input reaches every kind of reply.
void ask(const auto& request) {
  try {
    base::to_text(request());
  } catch (const Fault&) {
    return;
  } catch (const sdk::Failure&) {
    return;
  }
}

void converse() {
  const auto worker = start_process_worker({}, {}, {});
  ask([&] {
    sdk::Description description = worker->describe({});
    check_description(description);
    return description;
  });
  ask([&] { return worker->prepare({}, {}); });
  ask([&] { return worker->run(1); });
  ask([&] { return worker->verify(1); });
  ask([&] { return worker->profile(1); });
  ask([&] { return worker->isolate(1, "site", "variant"); });
  ask([&] { return worker->decode(1, {}); });
  ask([&] { return worker->check(); });
}

}  // namespace
}  // namespace abba::tuner

ABBA_FUZZ(abba::tuner::converse)
