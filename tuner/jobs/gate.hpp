#pragma once

#include <string>

namespace abba::tuner {

enum class Gate { kPassed, kFailed, kUndecided };

// What a job tells the CI that runs it.
struct GateOutcome {
  Gate gate = Gate::kPassed;
  std::string why;  // Unless it passed.

  // The worse of the two counts, and of equals the earlier.
  void add(const GateOutcome& other) {
    if (gate == Gate::kPassed || (gate == Gate::kUndecided && other.gate == Gate::kFailed)) {
      *this = other;
    }
  }
};

}  // namespace abba::tuner
