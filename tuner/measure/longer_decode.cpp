#include "tuner/measure/longer_decode.hpp"

#include <fmt/format.h>

namespace abba::tuner {
namespace {

constexpr int64_t kFirstDecodeSteps = 16, kMostDecodeSteps = 256;
constexpr double kSecondsOfDecode = 1;

struct DecodeAttempt {
  sdk::Decoded decoded;
  double seconds = 0;
  std::optional<Fault> fault;
};

DecodeAttempt try_decode(const Arm& arm, int64_t steps) {
  const Host& host = arm.target.worker.host();
  try {
    RestartableWorker::Instance instance(arm.target.worker, arm.plan);
    const double started = host.now();
    sdk::Decoded decoded = instance.decode({.steps = steps});
    return {std::move(decoded), host.now() - started};
  } catch (const Fault& fault) {
    return {.fault = fault};
  }
}

// A power of two, so that noise in the first decode's time seldom changes what is compared.
int64_t affordable_steps(double first_seconds) {
  int64_t steps = kFirstDecodeSteps;
  for (double next = 2 * first_seconds; next <= kSecondsOfDecode && steps < kMostDecodeSteps;
       next *= 2) {
    steps *= 2;
  }
  return steps;
}

}  // namespace

LongerDecode decode_longer(const Arm& a, const Arm& b) {
  if (!a.target.worker.description().repeatable_decode ||
      !b.target.worker.description().repeatable_decode) {
    return {};
  }
  // B was verified last, so workers that take turns change over only once.
  DecodeAttempt of_b = try_decode(b, kFirstDecodeSteps);
  LongerDecode longer{of_b.fault ? kFirstDecodeSteps : affordable_steps(of_b.seconds)};
  if (longer.steps > kFirstDecodeSteps) of_b = try_decode(b, longer.steps);
  const DecodeAttempt of_a = try_decode(a, longer.steps);

  if (of_a.fault) {
    longer.why_not_run = fmt::format("A failed: {}", of_a.fault->what());
  } else if (of_b.fault && !of_b.fault->poisons_worker()) {
    longer.why_not_run = fmt::format("B failed: {}", of_b.fault->what());
  } else if (of_b.fault) {
    longer.fault_of_b = of_b.fault->what();
    longer.bits_differ = true;
  } else {
    longer.bits_differ = of_a.decoded.bits != of_b.decoded.bits;
    longer.tokens_differ = of_a.decoded.tokens != of_b.decoded.tokens;
  }
  return longer;
}

}  // namespace abba::tuner
