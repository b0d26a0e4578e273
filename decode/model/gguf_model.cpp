#include "decode/model/gguf_model.hpp"

#include <algorithm>
#include <cmath>

#include "decode/model/architecture.hpp"
#include "decode/model/gguf_parts.hpp"
#include "decode/model/rope.hpp"
#include "kernels/common/require.hpp"

namespace abba::decode {
namespace {

std::string block_prefix(int layer) { return "blk." + std::to_string(layer) + "."; }

constexpr auto kUsualGgufNames = std::to_array<PartName>({
    {Part::mixer_norm, "attn_norm.weight"},
    {Part::ffn_norm, "ffn_norm.weight"},
    {Part::gate, "ffn_gate.weight"},
    {Part::up, "ffn_up.weight"},
    {Part::down, "ffn_down.weight"},
    {Part::q, "attn_q.weight"},
    {Part::k, "attn_k.weight"},
    {Part::v, "attn_v.weight"},
    {Part::q_norm, "attn_q_norm.weight"},
    {Part::k_norm, "attn_k_norm.weight"},
    {Part::attention_out, "attn_output.weight"},
});

std::string gguf_tensor_name(const ArchitectureRules& rules, Part part, int layer) {
  if (part == Part::embedding) return "token_embd.weight";
  if (part == Part::head) return "output.weight";
  if (part == Part::final_norm) return "output_norm.weight";
  return block_prefix(layer).append(name_of(part, rules.gguf_names, kUsualGgufNames));
}

// The converter has already added the 1 to the norms and taken -exp(A_log).
class GgufSource final : public WeightSource {
 public:
  GgufSource(TensorTable& tensors, const ArchitectureRules& rules)
      : tensors_(tensors), rules_(rules) {}

  [[nodiscard]] bool has_head() const override { return tensors_.has(name(Part::head, 0)); }

  Weights matrix(Part part, int layer, int rows, int cols) override {
    return tensors_.take_matrix(name(part, layer), rows, cols);
  }

  std::vector<float> vector(Part part, int layer, int size) override {
    const Shape shape =
        part == Part::convolution ? Shape{size / kConvolutionTaps, kConvolutionTaps} : Shape{size};
    return tensors_.take_floats(name(part, layer), shape);
  }

 private:
  [[nodiscard]] std::string name(Part part, int layer) const {
    return gguf_tensor_name(rules_, part, layer);
  }

  TensorTable& tensors_;
  const ArchitectureRules& rules_;
};

const ArchitectureRules& read_gguf_architecture(const Settings& metadata) {
  const std::string name = metadata.text("general.architecture");
  std::vector<std::string_view> known;
  for (const ArchitectureRules* rules : kArchitectures) {
    if (rules->gguf_name.empty()) continue;
    if (rules->gguf_name == name) return *rules;
    known.push_back(rules->gguf_name);
  }
  metadata.reject("general.architecture",
                  "is " + quote(name) + "; abba reads " + list_in_words(known) + " GGUF files");
}

// In what follows, `prefix` is the architecture's name and a dot, with which its keys begin.

void refuse_other_gguf_features(const Settings& metadata, const std::string& prefix) {
  for (const std::string& key : metadata.keys()) {
    if (key.starts_with("prism.hadamard.")) {
      metadata.reject(key, "asks for a Hadamard rotation, which abba does not support");
    }
  }
  metadata.forbid(prefix + "expert_count", "a mixture of experts");
  metadata.forbid(prefix + "attention.sliding_window", "a sliding window in a GGUF file");
  metadata.forbid(prefix + "attention.scale", "another attention scale");
  for (const char* key : {"alpha", "yarn_log_multiplier", "yarn_ext_factor"}) {
    metadata.forbid(prefix + "rope.scaling." + key, "a variant of RoPE scaling");
  }
  require(metadata.flag(prefix + "attention.causal", true), "bidirectional attention",
          "is not supported");
}

Rope read_gguf_rope(const Settings& metadata, const std::string& prefix, int head_dim) {
  const std::string scaling = prefix + "rope.scaling.";
  Rope rope;
  rope.theta = metadata.positive(prefix + "rope.freq_base", rope.theta);
  // Half a dimension more, so that the fraction's rounding cannot lose one.
  const int dims = metadata.count(prefix + "rope.dimension_count", head_dim);
  rope.fraction = dims == head_dim ? 1 : (dims + 0.5) / head_dim;

  const std::string type = metadata.text(scaling + "type", "linear");
  if (type == "none") return rope;
  rope.factor = metadata.positive(scaling + "factor", 1);
  if (type == "linear") return rope;
  if (type != "yarn") {
    metadata.reject(scaling + "type", "is " + quote(type) + "; abba supports linear and yarn");
  }
  rope.scaling = Rope::Scaling::yarn;
  rope.original_context = metadata.count(scaling + "original_context_length",
                                         metadata.count(prefix + "context_length", 0));
  rope.slow_turns = metadata.positive(scaling + "yarn_beta_slow", rope.slow_turns);
  rope.fast_turns = metadata.positive(scaling + "yarn_beta_fast", rope.fast_turns);
  rope.gain = metadata.positive(scaling + "yarn_attn_factor", yarn_gain(rope.factor));
  return rope;
}

AttentionShape read_gguf_attention(const Settings& metadata, const std::string& prefix,
                                   const Model& model) {
  const std::string attention = prefix + "attention.";
  AttentionShape shape;
  shape.heads = metadata.count(attention + "head_count");
  shape.kv_heads = metadata.count(attention + "head_count_kv", shape.heads);
  shape.head_dim =
      metadata.count(attention + "key_length", model.hidden / std::max(shape.heads, 1));
  check_head_dim(shape.head_dim);
  if (metadata.count(attention + "value_length", shape.head_dim) != shape.head_dim) {
    metadata.reject(attention + "value_length", "differs from the key length");
  }
  shape.scale = 1 / std::sqrt(static_cast<float>(shape.head_dim));
  apply_rope(read_gguf_rope(metadata, prefix, shape.head_dim), shape);
  shape.rope_gain *= static_cast<float>(metadata.positive(prefix + "rope.scaling.attn_factor", 1));
  return shape;
}

DeltaNetShape read_gguf_delta_net(const Settings& metadata, const std::string& prefix) {
  const std::string ssm = prefix + "ssm.";
  if (metadata.count(ssm + "conv_kernel") != kConvolutionTaps) {
    metadata.reject(ssm + "conv_kernel", "is not 4, the only convolution that abba supports");
  }
  const int value_heads = metadata.count(ssm + "time_step_rank");
  return {.key_heads = metadata.count(ssm + "group_count"),
          .value_heads = value_heads,
          .key_dim = metadata.count(ssm + "state_size"),
          .value_dim = metadata.count(ssm + "inner_size") / std::max(value_heads, 1),
          .tiled_heads = true};
}

Model read_outline(const GgufFile& file, const ArchitectureRules& rules, const std::string& prefix,
                   int layers) {
  const Settings& metadata = file.metadata;
  Model model;
  model.architecture = rules.architecture;
  model.hidden = metadata.count(prefix + "embedding_length");
  model.ffn = metadata.count(prefix + "feed_forward_length");
  model.vocabulary =
      narrow<int>(file.tensors.at("token_embd.weight").shape.front(), "the vocabulary size");
  model.eps = static_cast<float>(metadata.positive(prefix + "attention.layer_norm_rms_epsilon"));
  model.attention = read_gguf_attention(metadata, prefix, model);
  if (rules.delta_net) model.delta_net = read_gguf_delta_net(metadata, prefix);
  model.layers.resize(layers);
  for (int i = 0; rules.delta_net && i < layers; ++i) {
    if (file.tensors.has(gguf_tensor_name(rules, Part::decay, i)))
      model.layers[i].mixer = Mixer::delta_net;
  }
  return model;
}

// Llama 3's RoPE scaling, which the converter has worked out for each frequency.
void apply_frequency_factors(TensorTable& tensors, std::vector<float>& frequencies) {
  const std::string name = "rope_freqs.weight";
  if (!tensors.has(name)) return;
  const std::vector<float> factors = tensors.take_floats(name, {std::ssize(frequencies)});
  for (size_t i = 0; i < factors.size(); ++i) {
    if (factors[i] <= 0) refuse_tensor(name, "holds a factor that is not above 0");
    frequencies[i] /= factors[i];
  }
}

// Points `matrix` at a copy in which a head's rows 2i and 2i + 1 are rows i and i + pairs.
void separate_pairs(Matrix& matrix, Model& model) {
  const int pairs = static_cast<int>(model.attention.frequencies.size());
  const int64_t row_bytes = data_bytes(matrix) / matrix.rows;
  const auto copy = std::make_shared<std::vector<std::byte>>(data_bytes(matrix));
  for (int row = 0; row < matrix.rows; ++row) {
    const int dim = row % model.attention.head_dim;
    const int moved = dim < 2 * pairs ? row - dim + dim / 2 + dim % 2 * pairs : row;
    std::copy_n(matrix.data + row * row_bytes, row_bytes, copy->data() + moved * row_bytes);
  }
  matrix.data = copy->data();
  model.mappings.push_back(copy);
}

// Blocks from `layers` up to `blocks` draft tokens for speculative decoding, and are not run.
void refuse_leftovers(const TensorTable& tensors, int layers, int blocks) {
  for (const std::string& name : tensors.leftovers()) {
    int block = layers;
    while (block < blocks && !name.starts_with(block_prefix(block))) ++block;
    if (block == blocks) refuse_tensor(name, "has no place in the model that the file describes");
  }
}

}  // namespace

Model load_gguf(const std::filesystem::path& path) {
  std::vector<std::shared_ptr<const void>> mappings;
  GgufFile file = read_gguf_parts(path, mappings);
  const ArchitectureRules& rules = read_gguf_architecture(file.metadata);
  const std::string prefix = std::string(rules.gguf_name) + ".";
  refuse_other_gguf_features(file.metadata, prefix);
  const int blocks = file.metadata.count(prefix + "block_count");
  require_within(blocks, 1, kMaxLayers, prefix + "block_count");
  const int layers = blocks - file.metadata.count(prefix + "nextn_predict_layers", 0);
  require(layers > 0, prefix + "nextn_predict_layers", "leaves no layer to decode with");

  Model outline = read_outline(file, rules, prefix, layers);
  outline.mappings = std::move(mappings);
  apply_frequency_factors(file.tensors, outline.attention.frequencies);
  GgufSource source(file.tensors, rules);
  Model model = assemble(std::move(outline), source);
  refuse_leftovers(file.tensors, layers, blocks);
  if (rules.gguf_pairs_neighbours) {
    for (Layer& layer : model.layers) {
      for (Weights* weights : {&layer.q, &layer.k}) separate_pairs(weights->matrix, model);
    }
  }
  return model;
}

}  // namespace abba::decode
