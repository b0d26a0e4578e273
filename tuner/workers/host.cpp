#include "tuner/workers/host.hpp"

namespace abba::tuner {

void Host::take_turn(const std::string& device, const std::function<void()>& before_waiting) {
  if (device.empty()) return;
  base::FileLock& lock =
      turns_.try_emplace(device, base::FileLock::named("device " + device)).first->second;
  if (lock.try_take()) return;
  before_waiting();
  say("waiting for another abba run to finish with " + device);
  lock.take();
}

}  // namespace abba::tuner
