#pragma once

#include <stdexcept>

namespace abba::base {

class Interrupted : public std::runtime_error {
 public:
  explicit Interrupted(int signal) : std::runtime_error("interrupted"), signal_(signal) {}
  int signal() const { return signal_; }

 private:
  int signal_;
};

// After this, SIGINT, SIGTERM and SIGHUP make the next check_interrupt() throw Interrupted.
void catch_interrupts();
void check_interrupt();

}  // namespace abba::base
