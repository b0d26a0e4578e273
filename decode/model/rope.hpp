#pragma once

// Rotary position embedding: from a model's settings to its frequencies.

#include <optional>

#include "decode/model/model.hpp"

namespace abba::decode {

struct Rope {
  enum class Scaling { linear, proportional, llama3, yarn, longrope };

  Scaling scaling = Scaling::linear;  // with a factor of 1, that is none
  double theta = 10000;
  double fraction = 1;  // of the head that turns
  double factor = 1;
  double original_context = 0;
  // llama3 and YaRN keep the frequencies that turn more than `fast_turns` times over the original
  // context, divide those under `slow_turns` by `factor`, and blend between.
  double slow_turns = 1;
  double fast_turns = 32;
  bool whole_ramp = true;      // YaRN rounds the blend's ends outward to whole dimensions
  std::optional<double> gain;  // of cos and sin, where it does not follow from the factor
  // LongRoPE divides each frequency by a factor of its own: the short one within the original
  // context, and the long one past it.
  std::vector<float> short_factors, long_factors;
};

double yarn_gain(double factor, double strength = 1);

// Sets the frequencies and `rope_gain` for the shape's `head_dim`.
void apply_rope(const Rope& rope, AttentionShape& shape);

}  // namespace abba::decode
