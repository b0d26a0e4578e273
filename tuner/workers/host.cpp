#include "tuner/workers/host.hpp"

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

}  // namespace abba::tuner
