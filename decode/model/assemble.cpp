#include "decode/model/assemble.hpp"

#include <cmath>

#include "decode/model/architecture.hpp"
#include "kernels/common/require.hpp"

namespace abba::decode {
namespace {

constexpr int kMaxHidden = 1 << 15;
constexpr int kMaxFfn = 1 << 18;
constexpr int kMaxVocabulary = 1 << 21;
constexpr int kMaxHeads = 256;

void check(const AttentionShape& shape) {
  require_within(shape.heads, 1, kMaxHeads, "the number of attention heads");
  require_within(shape.kv_heads, 1, shape.heads, "the number of KV heads");
  require_multiple(shape.heads, shape.kv_heads, "the number of attention heads");
  check_head_dim(shape.head_dim);
}

void check(const DeltaNetShape& shape) {
  require_within(shape.value_heads, 1, kMaxHeads, "the number of DeltaNet value heads");
  require_within(shape.key_heads, 1, shape.value_heads, "the number of DeltaNet key heads");
  require_multiple(shape.value_heads, shape.key_heads, "the number of DeltaNet value heads");
  for (const int dim : {shape.key_dim, shape.value_dim}) {
    require_within(dim, 8, 128, "a DeltaNet head dimension");
    require_multiple(dim, 8, "a DeltaNet head dimension");
  }
}

template <class Shape>
void check_or_clear(const Model& model, Mixer mixer, Shape& shape) {
  if (model.has(mixer)) {
    check(shape);
  } else {
    shape = {};
  }
}

void check_dimensions(Model& model) {
  require_within(model.hidden, 1, kMaxHidden, "the hidden size");
  require_within(model.ffn, 1, kMaxFfn, "the feed-forward size");
  require_within(model.vocabulary, 1, kMaxVocabulary, "the vocabulary size");
  check_or_clear(model, Mixer::attention, model.attention);
  check_or_clear(model, Mixer::local_attention, model.local_attention);
  check_or_clear(model, Mixer::delta_net, model.delta_net);
  check_experts(model);
  require(model.local_attention.heads == 0 || model.local_attention.window > 0,
          "the sliding window", "is off or 0, but some layers use it");
}

struct Projection {
  Part part;
  Weights* weights;
  int rows;
};

// Projections of the hidden state, each from a tensor of its own or from its rows of `fused`.
void fill_projections(const Model& model, int index, WeightSource& source, Part fused,
                      const std::vector<Projection>& projections) {
  if (!source.has_fused(fused, index)) {
    for (const auto& [part, weights, rows] : projections) {
      *weights = source.matrix(part, index, rows, model.hidden);
    }
    return;
  }
  int all_rows = 0;
  for (const Projection& projection : projections) all_rows += projection.rows;
  Matrix next = source.matrix(fused, index, all_rows, model.hidden).matrix;
  for (const Projection& projection : projections) {
    next.rows = projection.rows;
    projection.weights->matrix = next;
    if (next.data != nullptr) next.data += data_bytes(next);
    if (next.scales != nullptr) next.scales += scale_bytes(next);
    if (next.biases != nullptr) next.biases += bias_bytes(next);
  }
}

std::vector<float> qkv_bias(WeightSource& source, int index, int queries, int keys) {
  if (source.has_fused(Part::fused_qkv_bias, index)) {
    return source.vector(Part::fused_qkv_bias, index, queries + 2 * keys);
  }
  std::vector<float> all = source.vector(Part::q_bias, index, queries);
  for (const Part part : {Part::k_bias, Part::v_bias}) {
    const std::vector<float> bias = source.vector(part, index, keys);
    all.insert(all.end(), bias.begin(), bias.end());
  }
  return all;
}

void fill_attention(Model& model, int index, WeightSource& source) {
  Layer& layer = model.layers[index];
  const AttentionShape& shape =
      layer.mixer == Mixer::attention ? model.attention : model.local_attention;
  const int queries = shape.heads * shape.head_dim;
  const int keys = shape.kv_heads * shape.head_dim;
  std::vector<Projection> inputs = {{Part::q, &layer.q, shape.output_gate ? 2 * queries : queries},
                                    {Part::k, &layer.k, keys}};
  if (!shape.keys_as_values) inputs.push_back({Part::v, &layer.v, keys});
  fill_projections(model, index, source, Part::fused_qkv, inputs);
  layer.out = source.matrix(Part::attention_out, index, model.hidden, queries);
  if (rules_of(model.architecture).qkv_bias)
    layer.qkv_bias = qkv_bias(source, index, queries, keys);
  if (!rules_of(model.architecture).qk_norm) return;
  layer.q_norm = source.vector(Part::q_norm, index, shape.head_dim);
  layer.k_norm = source.vector(Part::k_norm, index, shape.head_dim);
}

void fill_delta_net(Model& model, int index, WeightSource& source) {
  Layer& layer = model.layers[index];
  const DeltaNetShape& shape = model.delta_net;
  const int values = shape.value_heads * shape.value_dim;
  const int channels = 2 * shape.key_heads * shape.key_dim + values;
  fill_projections(model, index, source, Part::fused_qkv_z,
                   {{Part::qkv, &layer.qkv, channels}, {Part::z, &layer.z, values}});
  std::vector<Projection> gates = {{Part::a, &layer.a, shape.value_heads},
                                   {Part::b, &layer.b, shape.value_heads}};
  if (source.has_fused(Part::fused_b_a, index)) std::swap(gates[0], gates[1]);
  fill_projections(model, index, source, Part::fused_b_a, gates);
  layer.out = source.matrix(Part::delta_net_out, index, model.hidden, values);
  layer.convolution = source.vector(Part::convolution, index, channels * kConvolutionTaps);
  layer.decay = source.vector(Part::decay, index, shape.value_heads);
  layer.dt_bias = source.vector(Part::dt_bias, index, shape.value_heads);
  layer.gated_norm = source.vector(Part::gated_norm, index, shape.value_dim);
}

void fill_layer(Model& model, int index, WeightSource& source) {
  Layer& layer = model.layers[index];
  layer.mixer_norm = source.vector(Part::mixer_norm, index, model.hidden);
  if (layer.mixer == Mixer::delta_net) {
    fill_delta_net(model, index, source);
  } else {
    fill_attention(model, index, source);
  }
  layer.ffn_norm = source.vector(Part::ffn_norm, index, model.hidden);
  if (!layer.routed || rules_of(model.architecture).shared_expert != SharedExpert::none) {
    fill_projections(model, index, source, Part::fused_gate_up,
                     {{Part::gate, &layer.gate, model.ffn}, {Part::up, &layer.up, model.ffn}});
    layer.down = source.matrix(Part::down, index, model.hidden, model.ffn);
  }
  if (layer.routed) fill_experts(model, index, source);
  if (!rules_of(model.architecture).post_norms) return;
  layer.mixer_post_norm = source.vector(Part::mixer_post_norm, index, model.hidden);
  layer.ffn_post_norm = source.vector(Part::ffn_post_norm, index, model.hidden);
  if (!rules_of(model.architecture).layer_scalar) return;
  layer.output_scale = source.vector(Part::output_scale, index, 1).front();
}

}  // namespace

void check_head_dim(int head_dim) {
  require_within(head_dim, 8, 512, "the attention head dimension");
  require_multiple(head_dim, head_dim <= 256 ? 8 : 16, "the attention head dimension");
}

Model assemble(Model outline, WeightSource& source) {
  Model model = std::move(outline);
  const ArchitectureRules& rules = rules_of(model.architecture);
  model.activation = rules.activation;
  model.attention.output_gate = rules.output_gate;
  check_dimensions(model);
  model.embedding = source.matrix(Part::embedding, 0, model.vocabulary, model.hidden);
  if (rules.scaled_embedding) {
    model.embedding_scale = round_to(scalar_of(model.embedding.matrix.encoding),
                                     std::sqrt(static_cast<float>(model.hidden)));
  }
  for (int index = 0; index < std::ssize(model.layers); ++index) fill_layer(model, index, source);
  model.final_norm = source.vector(Part::final_norm, 0, model.hidden);
  if (source.has_head()) model.head = source.matrix(Part::head, 0, model.vocabulary, model.hidden);
  // A bf16 MLX model carries its residual in bf16, as it does in MLX. Gemma's is scaled in place.
  const Layer& first = model.layers.front();
  const Weights& down = first.routed ? first.experts.down.front() : first.down;
  if (down.matrix.encoding == Encoding::affine4_bf16 && !rules.post_norms) {
    model.residual_type = Scalar::bf16;
  }
  return model;
}

}  // namespace abba::decode
