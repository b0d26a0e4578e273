#include "decode/step/step.hpp"

#include <algorithm>
#include <map>

namespace abba::decode {
namespace {

using Parts = std::vector<const Weights*>;

// What a projection reads.
struct Source {
  Output x;
  float* group_sums = nullptr;
};

// The type that `parts` take their input in. Quantized weights insist; dense ones accept any.
Scalar input_type(const Parts& parts) {
  const auto quantized = std::ranges::find_if(
      parts, [](const Weights* part) { return !is_dense(part->matrix.encoding); });
  return scalar_of((quantized != parts.end() ? *quantized : parts.front())->matrix.encoding);
}

Parts mixer_inputs(const Layer& layer) {
  if (layer.mixer == Mixer::delta_net) return {&layer.qkv, &layer.z, &layer.a, &layer.b};
  return layer.v.present() ? Parts{&layer.q, &layer.k, &layer.v} : Parts{&layer.q, &layer.k};
}

class Step {
 public:
  Step(const Pass& pass, WeightStore& store, const State& state, bool fuse_delta_norm)
      : pass_(pass),
        store_(store),
        model_(store.model()),
        state_(state),
        memory_(state.activations),
        fuse_delta_norm_(fuse_delta_norm),
        sequences_(pass.kind == Pass::Kind::step ? state.cell.batch : 1),
        rows_(sequences_ * pass.tokens) {}

  std::vector<Operation> build() {
    for (const auto* cache : {&state_.global_cache, &state_.local_cache}) {
      if (*cache) add("translate", (*cache)->translate(pass_.sequence, sequences_));
    }
    embed();
    const std::vector<Layer>& layers = model_.layers;
    Source x = input_norm(layers.front());
    for (size_t i = 0; i < layers.size(); ++i) {
      const Layer& layer = layers[i];
      layer.mixer == Mixer::delta_net ? delta_net(layer, x) : attention(layer, x);
      x = add_norm("ffn_norm", layer.mixer_post_norm, 1, layer.ffn_norm, {&layer.gate});
      feed_forward(layer, x);
      const bool last = i + 1 == layers.size();
      x = add_norm("mixer_norm", layer.ffn_post_norm, layer.output_scale,
                   last ? model_.final_norm : layers[i + 1].mixer_norm,
                   last ? Parts{&head()} : mixer_inputs(layers[i + 1]));
    }
    if (pass_.kind != Pass::Kind::prompt) sample(x);
    return std::move(operations_);
  }

 private:
  void embed() {
    const WeightRef table = store_.matrix("embedding", Parts{&model_.embedding});
    add("embed",
        Embed{.table = table.shape,
              .ids = (pass_.kind == Pass::Kind::step ? state_.tokens : state_.prompt).data(),
              .rows = rows_,
              .scale = model_.embedding_scale,
              .y = residual()},
        table);
  }

  Source input_norm(const Layer& first) {
    Norm norm = norm_for(first.mixer_norm, mixer_inputs(first));
    norm.x = residual();
    add("input_norm", norm);
    return {norm.y, norm.group_sums};
  }

  // residual = (residual + post_norm(branch)) * scale, then its norm for `readers`.
  Source add_norm(const std::string& site, const std::vector<float>& post_norm, float scale,
                  const std::vector<float>& weight, const Parts& readers) {
    Norm norm = norm_for(weight, readers);
    norm.x = branch();
    norm.branch_weight = store_.vector(post_norm).data();
    norm.residual = residual();
    side_ = 1 - side_;
    norm.sum = residual();
    norm.sum_scale = scale;
    add(site, norm);
    return {norm.y, norm.group_sums};
  }

  void attention(const Layer& layer, const Source& x) {
    const bool local = layer.mixer == Mixer::local_attention;
    const std::string site = local ? "local_attention" : "attention";
    const AttentionShape& shape = local ? model_.local_attention : model_.attention;
    const PagedCache& cache = local ? state_.local_cache.value() : state_.global_cache.value();
    const Batch batch{sequences_,   pass_.tokens,  &state_.positions[pass_.sequence],
                      state_.limit, cache.pages(), cache.page_count()};
    const int index = layers_seen_[layer.mixer]++;
    const int q_head_stride = shape.head_dim * (shape.output_gate ? 2 : 1);

    const Input q = project_inputs(site + "_in", layer, x, Scalar::bf16);
    const Input k = offset(q, layer.q.matrix.rows);
    add(local ? "local_pool_write" : "pool_write",
        PoolWrite{.batch = batch,
                  .pool = cache.pool(),
                  .layer = index,
                  .heads = shape.heads,
                  .q = q,
                  .k = k,
                  .v = shape.keys_as_values ? Input{} : offset(k, layer.k.matrix.rows),
                  .q_head_stride = q_head_stride,
                  .values = shape.keys_as_values     ? ValueMode::from_keys
                            : shape.normalize_values ? ValueMode::normalized
                                                     : ValueMode::raw,
                  .q_weight = store_.vector(layer.q_norm),
                  .k_weight = store_.vector(layer.k_norm),
                  .eps = model_.eps,
                  .rotary_dims = 2 * static_cast<int>(shape.frequencies.size()),
                  .cos = cache.cos(),
                  .sin = cache.sin(),
                  .q_out = memory_.queries.data(),
                  .scratch = memory_.pool_write_scratch});
    add(site, Attention{.batch = batch,
                        .pool = cache.pool(),
                        .layer = index,
                        .heads = shape.heads,
                        .window = shape.window,
                        .scale = shape.scale,
                        .q = memory_.queries.data(),
                        .gate = shape.output_gate ? offset(q, shape.head_dim) : Input{},
                        .gate_head_stride = q_head_stride,
                        .out = mixed(layer.out),
                        .scratch = memory_.attention_scratch});
    project(site + "_out", {&layer.out}, {mixed(layer.out)}, branch());
  }

  void delta_net(const Layer& layer, const Source& x) {
    const DeltaNetShape& shape = model_.delta_net;
    const Input qkv = project_inputs("delta_in", layer, x, Scalar::f32);
    const Input z = offset(qkv, layer.qkv.matrix.rows);
    const Input a = offset(z, layer.z.matrix.rows);
    const float* norm_weight = store_.vector(layer.gated_norm).data();
    DeltaNet net{.sequences = sequences_,
                 .tokens = pass_.tokens,
                 .key_heads = shape.key_heads,
                 .value_heads = shape.value_heads,
                 .key_dim = shape.key_dim,
                 .value_dim = shape.value_dim,
                 .tiled_heads = shape.tiled_heads,
                 .qkv = qkv,
                 .a = a,
                 .b = offset(a, layer.a.matrix.rows),
                 .convolution = store_.vector(layer.convolution).data(),
                 .decay = store_.vector(layer.decay).data(),
                 .dt_bias = store_.vector(layer.dt_bias).data(),
                 .state = state_.recurrent_state(layers_seen_[layer.mixer]++, pass_.sequence),
                 .out = {memory_.heads.data(), Scalar::f32, layer.out.matrix.cols},
                 .eps = model_.eps};
    if (fuse_delta_norm_) {
      net.z = z;
      net.norm_weight = norm_weight;
      net.out = mixed(layer.out);
    }
    add("delta_net", net);
    if (!fuse_delta_norm_) {
      add("delta_norm", GatedNorm{rows_, shape.value_heads, shape.value_dim, model_.eps, net.out, z,
                                  norm_weight, mixed(layer.out)});
    }
    project("delta_out", {&layer.out}, {mixed(layer.out)}, branch());
  }

  void feed_forward(const Layer& layer, const Source& x) {
    const WeightRef gate = store_.matrix("ffn_gate_up", Parts{&layer.gate});
    const WeightRef up = store_.matrix("ffn_gate_up", Parts{&layer.up});
    Gemv gemv = gemv_for(gate, x, mixed(layer.down));
    gemv.up = up.shape;
    gemv.epilogue =
        model_.architecture == Architecture::gemma4 ? Epilogue::gelu_gate : Epilogue::silu_gate;
    add("ffn_gate_up", gemv, gate, up);
    project("ffn_down", {&layer.down}, {mixed(layer.down)}, branch());
  }

  // Only each sequence's last row has a token to choose.
  void sample(Source x) {
    const int last = pass_.tokens - 1;
    x.x = row_of(x.x, last);
    if (x.group_sums != nullptr) x.group_sums += int64_t{last} * model_.hidden / kAffineWeights;
    float* logits = &state_.logits[int64_t{pass_.sequence} * model_.vocabulary];
    const WeightRef weights =
        store_.matrix(model_.head.present() ? "head" : "embedding", Parts{&head()});
    Gemv gemv = gemv_for(weights, x, {logits, Scalar::f32, model_.vocabulary});
    gemv.rows = sequences_;
    gemv.cap = model_.logit_cap;
    gemv.epilogue = model_.logit_cap > 0 ? Epilogue::soft_cap : Epilogue::none;
    add("head", gemv, weights);
    add("sample", Sample{.rows = sequences_,
                         .vocabulary = model_.vocabulary,
                         .logits = logits,
                         .temperature = state_.cell.temperature,
                         .seed = state_.cell.sampling_seed,
                         .positions = &state_.positions[pass_.sequence],
                         .advance = pass_.tokens,
                         .tokens = &state_.tokens[pass_.sequence],
                         .scratch = memory_.sample_scratch});
  }

  // A mixer's projections, side by side in each row.
  Input project_inputs(const std::string& site, const Layer& layer, const Source& x, Scalar type) {
    const Parts parts = mixer_inputs(layer);
    Output y{memory_.projected.data(), type, 0};
    for (const Weights* part : parts) y.stride += part->matrix.rows;
    project(site, parts, x, y);
    return y;
  }

  // Neighbouring parts of one encoding are stacked into one matrix, and so one launch.
  void project(const std::string& site, const Parts& parts, const Source& x, Output y) {
    for (auto first = parts.begin(); first != parts.end();) {
      const Encoding encoding = (*first)->matrix.encoding;
      const auto end = std::find_if(first, parts.end(), [&](const Weights* part) {
        return part->matrix.encoding != encoding;
      });
      const WeightRef weights =
          store_.matrix(site + " " + std::string(describe(encoding).name), {first, end});
      add(site, gemv_for(weights, x, y), weights);
      y = offset(y, weights.shape.rows);
      first = end;
    }
  }

  [[nodiscard]] Gemv gemv_for(const WeightRef& weights, const Source& x, Output y) const {
    return {.weights = weights.shape,
            .x = x.x,
            .group_sums = is_affine(weights.shape.encoding) ? x.group_sums : nullptr,
            .y = y,
            .rows = rows_};
  }

  Norm norm_for(const std::vector<float>& weight, const Parts& readers) {
    const bool affine = is_affine(readers.front()->matrix.encoding);
    return {.rows = rows_,
            .width = model_.hidden,
            .eps = model_.eps,
            .weight = store_.vector(weight).data(),
            .y = {memory_.normed.data(), input_type(readers), model_.hidden},
            .group_sums = affine ? memory_.group_sums.data() : nullptr};
  }

  [[nodiscard]] const Weights& head() const {
    return model_.head.present() ? model_.head : model_.embedding;
  }

  // A bf16 MLX model carries its residual in bf16, as it does in MLX. Gemma's is scaled in place.
  [[nodiscard]] Output residual() const {
    const bool half = model_.layers.front().down.matrix.encoding == Encoding::affine4_bf16 &&
                      model_.architecture != Architecture::gemma4;
    return {memory_.residuals.at(side_).data(), half ? Scalar::bf16 : Scalar::f32, model_.hidden};
  }
  [[nodiscard]] Output branch() const {
    return {memory_.branch.data(), Scalar::f32, model_.hidden};
  }
  [[nodiscard]] Output mixed(const Weights& reader) const {
    return {memory_.mixed.data(), input_type({&reader}), reader.matrix.cols};
  }

  // A site is one signature. A second under the same name, as mixed encodings give, is "name_2".
  void add(const std::string& name, const Call& call, std::optional<WeightRef> weights = {},
           std::optional<WeightRef> up = {}) {
    std::vector<Signature>& seen = signatures_[name];
    const Signature signature = signature_of(call);
    const auto number = std::ranges::find(seen, signature) - seen.begin();
    if (number == std::ssize(seen)) seen.push_back(signature);
    operations_.push_back({number == 0 ? name : name + "_" + std::to_string(number + 1), call,
                           std::move(weights), std::move(up)});
  }

  const Pass& pass_;
  WeightStore& store_;
  const Model& model_;
  const State& state_;
  const Activations& memory_;
  bool fuse_delta_norm_;
  int sequences_;
  int rows_;
  int side_ = 0;  // which buffer holds the residual
  std::map<Mixer, int> layers_seen_;
  std::map<std::string, std::vector<Signature>> signatures_;
  std::vector<Operation> operations_;
};

}  // namespace

std::vector<Operation> operations_of(const Pass& pass, WeightStore& weights, const State& state,
                                     bool fuse_delta_norm) {
  return Step(pass, weights, state, fuse_delta_norm).build();
}

}  // namespace abba::decode
