#include "decode/model/rope.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "decode/model/assemble.hpp"
#include "kernels/common/require.hpp"

namespace abba::decode {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

// The share of a frequency that is divided by the factor. llama3 blends linearly in turns.
double llama3_share(const Rope& rope, double frequency) {
  const double turns = rope.original_context * frequency / kTurn;
  return std::clamp((rope.fast_turns - turns) / (rope.fast_turns - rope.slow_turns), 0.0, 1.0);
}

// YaRN blends linearly in the pair's index.
double yarn_share(const Rope& rope, int pair, int dims) {
  const auto pair_that_turns = [&](double turns) {
    return dims * std::log(rope.original_context / (turns * kTurn)) / (2 * std::log(rope.theta));
  };
  double first = pair_that_turns(rope.fast_turns);
  double last = pair_that_turns(rope.slow_turns);
  if (rope.whole_ramp) {
    first = std::floor(first);
    last = std::ceil(last);
  }
  first = std::max(first, 0.0);
  last = std::min(last, dims - 1.0);
  return std::clamp((pair - first) / (first == last ? 0.001 : last - first), 0.0, 1.0);
}

std::vector<float> divided(std::vector<float> frequencies, const std::vector<float>& factors) {
  require(factors.size() == frequencies.size(), "a list of LongRoPE's factors",
          "does not have one for each pair of rotary dimensions");
  for (size_t i = 0; i < factors.size(); ++i) frequencies[i] /= factors[i];
  return frequencies;
}

void apply_longrope(const Rope& rope, AttentionShape& shape) {
  require(rope.original_context > 1 && rope.original_context < 0x1p31, "RoPE's original context",
          "is out of range");
  shape.short_context = static_cast<int>(rope.original_context);
  shape.long_frequencies = divided(shape.frequencies, rope.long_factors);
  shape.frequencies = divided(shape.frequencies, rope.short_factors);
  const double growth = std::log(std::max(rope.factor, 1.0)) / std::log(rope.original_context);
  shape.rope_gain = static_cast<float>(rope.gain.value_or(std::sqrt(1 + growth)));
}

}  // namespace

double yarn_gain(double factor, double strength) {
  return factor <= 1 ? 1 : 1 + 0.1 * strength * std::log(factor);
}

void apply_rope(const Rope& rope, AttentionShape& shape) {
  using enum Rope::Scaling;
  check_head_dim(shape.head_dim);
  require(rope.theta > 1, "RoPE's theta", "is not above 1");
  require(rope.fraction <= 1, "RoPE", "turns more than the whole head");
  if (rope.scaling == llama3 || rope.scaling == yarn) {
    require(rope.original_context > 0, "RoPE's original context", "is 0");
    require(rope.slow_turns < rope.fast_turns, "RoPE's low-frequency bound",
            "is not below its high-frequency bound");
  }
  // Proportional RoPE pairs dimensions across the whole head, and leaves the later pairs still.
  const auto turning = static_cast<int>(shape.head_dim * rope.fraction);
  const int dims = rope.scaling == proportional ? shape.head_dim : turning;
  require_within(dims, 2, shape.head_dim, "the number of rotary dimensions");
  require_multiple(dims, 2, "the number of rotary dimensions");

  shape.frequencies.assign(dims / 2, 0);
  for (int pair = 0; pair < turning / 2; ++pair) {
    const double frequency = std::pow(rope.theta, -2.0 * pair / dims);
    double share = rope.scaling == longrope ? 0 : 1;
    if (rope.scaling == llama3) share = llama3_share(rope, frequency);
    if (rope.scaling == yarn) share = yarn_share(rope, pair, dims);
    shape.frequencies[pair] = static_cast<float>(frequency * (1 - share + share / rope.factor));
  }
  if (rope.scaling == longrope) apply_longrope(rope, shape);
  if (rope.scaling == yarn) {
    shape.rope_gain = static_cast<float>(rope.gain.value_or(yarn_gain(rope.factor)));
  }
}

}  // namespace abba::decode
