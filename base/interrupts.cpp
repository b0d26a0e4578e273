#include "base/interrupts.hpp"

#include <csignal>

namespace abba::base {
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

}  // namespace abba::base
