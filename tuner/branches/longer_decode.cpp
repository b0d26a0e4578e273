#include "tuner/branches/longer_decode.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace abba::tuner {
namespace {

constexpr double kSecondsOfDecode = 0.5;
constexpr double kFewestDecodeSteps = 16, kMostDecodeSteps = 256;

}  // namespace

LongerDecode decode_longer(const Arm& a, const Arm& b, double step_seconds) {
  const auto steps = static_cast<int64_t>(
      std::clamp(kSecondsOfDecode / step_seconds, kFewestDecodeSteps, kMostDecodeSteps));
  const auto decode = [&](const Arm& arm) {
    return Rig::Instance(arm.station.rig, arm.plan).decode({.steps = steps});
  };
  const auto not_compared = [&](std::string_view why) {
    return LongerDecode{
        .note = {{results::NoteKind::kNotRun,
                  fmt::format("the bits were not compared over {} steps: {}", steps, why)}}};
  };
  try {
    // B was verified last, so workers that take turns change over only once.
    const sdk::Decoded of_b = decode(b);
    const sdk::Decoded of_a = decode(a);
    if (of_a.bits.empty() || of_b.bits.empty() || of_a.bits == of_b.bits) return {};
    if (decode(a).bits != of_a.bits) return not_compared("A's differ from one decode to the next");
    return {
        true,
        of_a.tokens != of_b.tokens,
        {{results::NoteKind::kMismatch,
          fmt::format("the bits agree in the workers' short verification, but not over {} steps",
                      steps)}}};
  } catch (const Fault& fault) {
    if (fault.refusal() == sdk::FailureKind::kUnsupported) return {};
    return not_compared(fault.what());
  }
}

}  // namespace abba::tuner
