#include "tuner/workers/host.hpp"

#include <chrono>
#include <csignal>
#include <thread>

#include "tuner/workers/errors.hpp"

namespace abba::tuner {
namespace {

volatile std::sig_atomic_t pending_signal = 0;

}  // namespace

void catch_interrupts() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    const auto before = std::signal(signal, [](int caught) { pending_signal = caught; });
    if (signal == SIGHUP && before == SIG_IGN) std::signal(signal, SIG_IGN);  // Under nohup.
  }
}

void check_interrupt() {
  if (pending_signal != 0) throw Interrupted(pending_signal);
}

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void sleep_seconds(double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

void Host::take_turn(const std::string& device, const std::function<void()>& before_waiting) {
  if (device.empty()) return;
  results::HostLock& lock = turns_.try_emplace(device, "device " + device).first->second;
  if (lock.try_take()) return;
  before_waiting();
  say("waiting for another abba run to finish with " + device);
  while (!lock.try_take()) {
    check_interrupt();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

}  // namespace abba::tuner
