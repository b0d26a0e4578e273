#pragma once

// The lab's own failures. Bad usage or input is a std::invalid_argument.

#include <stdexcept>

#include "results/store/records.hpp"

namespace abba::tuner {

// A request that a worker did not serve: it refused, crashed or hung.
class Fault : public std::runtime_error {
 public:
  Fault(results::Status status, const std::string& why,
        std::optional<sdk::FailureKind> refusal = {})
      : std::runtime_error(why), status_(status), refusal_(refusal) {}

  results::Objection objection() const { return {status_, what()}; }
  // Set if the worker replied with an error that may only mean that it does not serve the request.
  // That is kFatal if it named no kind, and empty if it called the error fatal.
  std::optional<sdk::FailureKind> refusal() const { return refusal_; }
  bool poisons_worker() const { return !refusal_ || refusal_ == sdk::FailureKind::kFatal; }

 private:
  results::Status status_;
  std::optional<sdk::FailureKind> refusal_;
};

// A wrong result or a stale table.
class GateFailed : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace abba::tuner
