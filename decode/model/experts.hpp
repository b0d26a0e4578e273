#pragma once

// What the architectures with experts share: their settings, and the shapes of their tensors.

#include "decode/model/assemble.hpp"
#include "decode/model/settings.hpp"

namespace abba::decode {

// What a layer with experts makes of its own gate, up and down.
enum class SharedExpert {
  none,
  gated,   // Qwen3.5: a sigmoid weighs it
  normed,  // Gemma 4: it and the experts' sum each have norms around them
};

// From config.json, in which `used_key` has the experts of a token. Every layer gets experts.
void read_experts(const Settings& config, std::string_view used_key, Model& outline);

// From GGUF metadata whose keys begin with `prefix`. The layers are left as they are.
ExpertShape read_gguf_experts(const Settings& metadata, const std::string& prefix);

// Checks the shape, or clears it if no layer has experts.
void check_experts(Model& model);
void fill_experts(Model& model, int index, WeightSource& source);

// The `count` matrices, of equal height, that `stack` has one below the other.
std::vector<Weights> unstacked(const Weights& stack, int count);

}  // namespace abba::decode
