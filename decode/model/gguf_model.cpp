#include "decode/model/gguf_model.hpp"

#include <algorithm>

#include "decode/model/architecture.hpp"
#include "decode/model/gguf_layers.hpp"
#include "decode/model/gguf_parts.hpp"
#include "kernels/common/require.hpp"

namespace abba::decode {
namespace {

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
    {Part::q_bias, "attn_q.bias"},
    {Part::k_bias, "attn_k.bias"},
    {Part::v_bias, "attn_v.bias"},
    {Part::fused_qkv, "attn_qkv.weight"},
    {Part::fused_qkv_bias, "attn_qkv.bias"},
    {Part::attention_out, "attn_output.weight"},
    {Part::router, "ffn_gate_inp.weight"},
    {Part::expert_gate, "ffn_gate_exps.weight"},
    {Part::expert_up, "ffn_up_exps.weight"},
    {Part::expert_gate_up, "ffn_gate_up_exps.weight"},
    {Part::expert_down, "ffn_down_exps.weight"},
});

std::string gguf_tensor_name(const ArchitectureRules& rules, Part part, int layer) {
  if (part == Part::embedding) return "token_embd.weight";
  if (part == Part::head) return "output.weight";
  if (part == Part::final_norm) return "output_norm.weight";
  return gguf_block(layer).append(name_of(part, rules.gguf_names, kUsualGgufNames));
}

// The converter has already added the 1 to the norms and taken -exp(A_log).
class GgufSource final : public WeightSource {
 public:
  GgufSource(TensorTable& tensors, const ArchitectureRules& rules)
      : tensors_(tensors), rules_(rules) {}

  [[nodiscard]] bool has_head() const override { return tensors_.has(name(Part::head, 0)); }

  [[nodiscard]] bool has_fused(Part part, int layer) const override {
    return tensors_.has(name(part, layer));
  }

  Weights matrix(Part part, int layer, int rows, int cols) override {
    return tensors_.take_matrix(name(part, layer), rows, cols);
  }

  std::vector<Weights> experts(Part part, int layer, int count, int rows, int cols) override {
    tensors_.stack(name(part, layer), count, name(part, layer));
    return unstacked(matrix(part, layer, count * rows, cols), count);
  }

  std::vector<float> vector(Part part, int layer, int size) override {
    Shape shape =
        part == Part::convolution ? Shape{size / kConvolutionTaps, kConvolutionTaps} : Shape{size};
    // Some converters leave it a matrix of one row.
    if (part == Part::shared_gate && tensors_.at(name(part, layer)).shape.size() == 2) {
      shape = {1, size};
    }
    return tensors_.take_floats(name(part, layer), shape);
  }

 private:
  [[nodiscard]] std::string name(Part part, int layer) const {
    return gguf_tensor_name(rules_, part, layer);
  }

  TensorTable& tensors_;
  const ArchitectureRules& rules_;
};

// Null for one that abba does not have.
const ArchitectureRules* read_gguf_architecture(const Settings& metadata) {
  const std::string name = metadata.text("general.architecture");
  std::vector<std::string_view> known;
  for (const ArchitectureRules* rules : kArchitectures) {
    if (rules->gguf_name.empty()) continue;
    if (rules->gguf_name == name) return rules;
    known.push_back(rules->gguf_name);
  }
  metadata.decline("general.architecture",
                   "is " + quote(name) + "; abba reads " + list_in_words(known) + " GGUF files");
  return nullptr;
}

// In what follows, `prefix` is the architecture's name and a dot, with which its keys begin.

void decline_other_gguf_features(const Settings& metadata, const std::string& prefix) {
  for (const std::string& key : metadata.keys()) {
    if (key.starts_with("prism.hadamard.")) {
      metadata.decline(key, "asks for a Hadamard rotation, which abba does not support");
      break;
    }
  }

  metadata.forbid(prefix + "attention.shared_kv_layers", "layers that share a KV cache");
  metadata.forbid(prefix + "embedding_length_per_layer_input", "per-layer embeddings");
  metadata.forbid(prefix + "attn_logit_softcapping", "capped attention scores");
  metadata.forbid(prefix + "attention.scale", "another attention scale");
  for (const char* key : {"alpha", "yarn_log_multiplier", "yarn_ext_factor"}) {
    metadata.forbid(prefix + "rope.scaling." + key, "a variant of RoPE scaling");
  }
  if (const std::string key = prefix + "attention.causal"; !metadata.flag(key, true)) {
    metadata.decline(key, "is false, and abba does not support bidirectional attention");
  }
}

DeltaNetShape read_gguf_delta_net(const Settings& metadata, const std::string& prefix) {
  const std::string ssm = prefix + "ssm.";
  if (metadata.count(ssm + "conv_kernel") != kConvolutionTaps) {
    metadata.decline(ssm + "conv_kernel", "is not 4, the only convolution that abba supports");
  }
  const int value_heads = metadata.count(ssm + "time_step_rank");
  return {.key_heads = metadata.count(ssm + "group_count"),
          .value_heads = value_heads,
          .key_dim = metadata.count(ssm + "state_size"),
          .value_dim = metadata.count(ssm + "inner_size") / std::max(value_heads, 1),
          .tiled_heads = true};
}

Model read_outline(GgufFile& file, const ArchitectureRules& rules, const std::string& prefix,
                   int layers) {
  const Settings& metadata = file.metadata;
  Model model;
  model.architecture = rules.architecture;
  model.hidden = metadata.count(prefix + "embedding_length");
  const bool gated = rules.shared_expert == SharedExpert::gated;
  model.ffn = metadata.count(prefix + (gated ? "expert_shared_" : "") + "feed_forward_length");
  model.vocabulary =
      narrow<int>(file.tensors.at("token_embd.weight").shape.front(), "the vocabulary size");
  model.eps = static_cast<float>(metadata.positive(prefix + "attention.layer_norm_rms_epsilon"));
  model.layers.resize(layers);
  model.attention = read_gguf_attention(file, prefix, model);
  if (rules.delta_net) model.delta_net = read_gguf_delta_net(metadata, prefix);

  for (int i = 0; rules.delta_net && i < layers; ++i) {
    if (file.tensors.has(gguf_tensor_name(rules, Part::decay, i)))
      model.layers[i].mixer = Mixer::delta_net;
  }
  if (rules.experts && metadata.count(prefix + "expert_count", 0) > 0) {
    model.experts = read_gguf_experts(metadata, prefix);
    for (int i = 0; i < layers; ++i) {
      model.layers[i].routed = file.tensors.has(gguf_tensor_name(rules, Part::router, i));
    }
  }
  if (rules.read_gguf != nullptr) {
    rules.read_gguf(file, prefix, model);
  } else {
    metadata.forbid(prefix + "attention.sliding_window", "a sliding window in this architecture");
  }
  check_gguf_kv_heads(metadata, prefix, model);
  return model;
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

// Adds to the metadata's findings, which then leave the model incomplete.
Model read_gguf_model(GgufFile& file) {
  const Settings& metadata = file.metadata;
  const ArchitectureRules* rules = read_gguf_architecture(metadata);
  const std::string prefix = metadata.text("general.architecture") + ".";
  decline_other_gguf_features(metadata, prefix);
  if (rules == nullptr || !rules->experts) {
    metadata.forbid(prefix + "expert_count", "experts in this architecture");
  }
  const int blocks = metadata.count(prefix + "block_count");
  require_within(blocks, 1, kMaxLayers, quote(prefix + "block_count"));
  const int layers = blocks - metadata.count(prefix + "nextn_predict_layers", 0);
  require(layers > 0, quote(prefix + "nextn_predict_layers"), "leaves no layer to decode with");
  // Blocks from `layers` up to `blocks` draft tokens for speculative decoding, and are not run.
  const auto in_model = [&](const std::string& name) {
    int block = layers;
    while (block < blocks && !name.starts_with(gguf_block(block))) ++block;
    return block == blocks;
  };
  file.tensors.add_unreadable(in_model, metadata.unsupported());
  if (rules == nullptr) return {};

  GgufSource source(file.tensors, *rules);
  Model model = assemble(read_outline(file, *rules, prefix, layers), source);
  file.tensors.add_leftovers(in_model, metadata.unsupported());
  return model;
}

}  // namespace

Model load_gguf(const std::filesystem::path& path) {
  std::vector<std::shared_ptr<const void>> mappings;
  GgufFile file = read_gguf_parts(path, mappings);
  Model model;
  file.metadata.unsupported().refuse_after([&] { model = read_gguf_model(file); });
  model.mappings.insert(model.mappings.end(), mappings.begin(), mappings.end());
  if (rules_of(model.architecture).gguf_pairs_neighbours) {
    for (Layer& layer : model.layers) {
      for (Weights* weights : {&layer.q, &layer.k}) separate_pairs(weights->matrix, model);
    }
  }
  return model;
}

}  // namespace abba::decode
