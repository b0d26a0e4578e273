#include "decode/model/seeded.hpp"

#include <cmath>
#include <random>

#include "decode/model/architecture.hpp"
#include "kernels/common/require.hpp"

namespace abba::decode {
namespace {

// Through a tied head, token a favours b just as b favours a. Unless the feed-forward branches
// outweigh the embedding, a greedy decode alternates between two tokens.
constexpr float kTiedFfnGain = 4;

float inverse_root(int value) { return 1 / std::sqrt(static_cast<float>(value)); }

// The embedding, every projection's output, the attention scores and the logits have a deviation
// near 1. What the layers add to the residual does not grow with their number: it stays far inside
// fp16's range, and the input token is not drowned by what all tokens share.
class SeededSource final : public WeightSource {
 public:
  explicit SeededSource(const Config& config)
      : config_(config),
        rules_(rules_of(config.outline.architecture)),
        mixer_gain_(inverse_root(static_cast<int>(config.outline.layers.size()))),
        ffn_gain_(config.tied ? kTiedFfnGain * mixer_gain_ : mixer_gain_) {}

  [[nodiscard]] bool has_head() const override { return !config_.tied; }

  Weights matrix(Part part, int layer, int rows, int cols) override {
    const Encoding encoding = matrix_encoding(part, layer, cols);
    require_multiple(cols, describe(encoding).block_weights, "the width of a quantized matrix");
    float deviation = inverse_root(cols);
    if (part == Part::embedding && !rules_.scaled_embedding) deviation = 1;
    if (!rules_.post_norms) {  // which would set the size of a branch instead
      if (part == Part::attention_out || part == Part::delta_net_out) deviation *= mixer_gain_;
      if (part == Part::down || part == Part::expert_down) deviation *= ffn_gain_;
    }
    return {.matrix = {.encoding = encoding, .rows = rows, .cols = cols},
            .seed = random_(),
            .deviation = deviation};
  }

  std::vector<Weights> experts(Part part, int layer, int count, int rows, int cols) override {
    std::vector<Weights> all(count);
    for (Weights& expert : all) expert = matrix(part, layer, rows, cols);
    return all;
  }

  std::vector<float> vector(Part part, int layer, int size) override {
    switch (part) {
      case Part::router_norm: return around(1 / inverse_root(size), size);
      case Part::shared_gate: return uniform(-2 * inverse_root(size), 2 * inverse_root(size), size);
      case Part::final_norm: return final_norm(size);
      case Part::mixer_post_norm: return around(mixer_gain_, size);
      case Part::ffn_post_norm: return around(ffn_gain_, size);
      case Part::q_norm:
      case Part::k_norm: return around(score_gain(layer), size);
      case Part::output_scale: return uniform(0.97F, 1.03F, size);
      case Part::convolution: return uniform(-0.85F, 0.85F, size);
      case Part::decay: return uniform(-0.5F, -0.02F, size);
      case Part::q_bias:
      case Part::k_bias:
      case Part::v_bias: return uniform(-0.25F, 0.25F, size);
      case Part::dt_bias: return uniform(-1, 1, size);
      default: return around(1, size);
    }
  }

 private:
  [[nodiscard]] Encoding matrix_encoding(Part part, int layer, int cols) const {
    if (!config_.mix) return config_.encoding;
    if (part == Part::embedding && config_.tied) part = Part::head;
    const auto layers = static_cast<int>(config_.outline.layers.size());
    return encoding_in(*config_.mix, part, layer, layers, cols);
  }

  // The standard fixes the engine's output, but not that of its distributions.
  std::vector<float> uniform(float low, float high, int size) {
    std::vector<float> values(size);
    for (float& value : values) {
      value = std::fma(static_cast<float>(random_() >> 40) * 0x1p-24F, high - low, low);
    }
    return values;
  }

  std::vector<float> around(float mean, int size) {
    return uniform(0.75F * mean, 1.25F * mean, size);
  }

  // A tied head would find the input token's own row in the residual, and repeat that token for
  // ever. Random signs hide it.
  std::vector<float> final_norm(int size) {
    if (!config_.tied) return around(1, size);
    std::vector<float> weights = around(rules_.scaled_embedding ? 1 : inverse_root(size), size);
    for (float& weight : weights) weight = random_() % 2 == 0 ? weight : -weight;
    return weights;
  }

  [[nodiscard]] float score_gain(int layer) const {
    const Model& model = config_.outline;
    const AttentionShape& shape =
        model.layers[layer].mixer == Mixer::attention ? model.attention : model.local_attention;
    return std::sqrt(inverse_root(shape.head_dim) / shape.scale);
  }

  const Config& config_;
  const ArchitectureRules& rules_;
  float mixer_gain_;
  float ffn_gain_;
  std::mt19937_64 random_;
};

}  // namespace

Model seeded_model(const Config& config) {
  SeededSource source(config);
  Model model = assemble(config.outline, source);
  model.seeded = true;
  return model;
}

}  // namespace abba::decode
