#include "tuner/workers/host.hpp"

#include <algorithm>

namespace abba::tuner {

void Host::take_turn(const std::string& device, const std::function<void()>& before_waiting) {
  if (device.empty()) return;
  // A worker that asks only CUDA cannot tell a MIG instance's UUID from a card's.
  const std::string name = device.starts_with("MIG-") ? "GPU-" + device.substr(4) : device;
  base::FileLock& lock =
      turns_.try_emplace(name, base::FileLock::named("device " + name)).first->second;
  if (lock.try_take()) return;
  before_waiting();
  say("waiting for another abba run to finish with " + device);
  lock.take();
}

ProgressPart::ProgressPart(Host& host, double from, double to, std::optional<double> budget)
    : host_(host), of_whole_(std::move(host.progress)) {
  host.progress = [this, from, to, budget, started = host.now()](const std::string& doing,
                                                                 double done) {
    if (budget > 0) done = std::max(done, (host_.now() - started) / *budget);
    of_whole_(doing, from + (to - from) * std::min(done, 1.0));
  };
}

}  // namespace abba::tuner
