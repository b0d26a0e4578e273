#include "decode/step/step.hpp"

#include <algorithm>
#include <map>

namespace abba::decode {
namespace {

using Parts = std::vector<const Weights*>;

const std::vector<float> kNoNorm;

// What a projection reads.
struct Source {
  Output x;
  float* group_sums = nullptr;
};

// A norm's result, once in each type that its readers insist on.
using Normed = std::vector<Source>;

// Quantized weights insist on the type of their input; dense ones accept any.
bool insists(const Weights* reader) { return !is_dense(reader->matrix.encoding); }
Scalar input_type(const Weights* reader) { return scalar_of(reader->matrix.encoding); }

std::vector<Scalar> input_types(const Parts& readers) {
  std::vector<Scalar> types;
  for (const Weights* reader : readers) {
    const Scalar type = input_type(reader);
    if (insists(reader) && std::ranges::count(types, type) == 0) types.push_back(type);
  }
  if (types.empty()) types.push_back(input_type(readers.front()));
  return types;
}

// Whether `reader` reads the `index`th result of a norm, which has that type.
bool reads(const Weights* reader, size_t index, Scalar type) {
  return insists(reader) ? input_type(reader) == type : index == 0;
}

// A norm sums groups of one size only.
bool takes_group_sums(const Weights* reader) {
  return sum_group_of(reader->matrix.encoding) == kAffineWeights;
}

Epilogue gate_epilogue(Activation activation) {
  switch (activation) {
    case Activation::silu: return Epilogue::silu_gate;
    case Activation::gelu_tanh: return Epilogue::gelu_gate;
  }
  throw std::logic_error("not an activation");
}

Matrix shape_of(const Weights& weights) {
  const Matrix& matrix = weights.matrix;
  return {.encoding = matrix.encoding, .rows = matrix.rows, .cols = matrix.cols};
}

Parts mixer_inputs(const Layer& layer) {
  if (layer.mixer == Mixer::delta_net) return {&layer.qkv, &layer.z, &layer.a, &layer.b};
  return layer.v.present() ? Parts{&layer.q, &layer.k, &layer.v} : Parts{&layer.q, &layer.k};
}

// The matrices that read the norm before a layer's second half.
Parts ffn_inputs(const Layer& layer) {
  Parts parts;
  if (layer.gate.present()) parts = {&layer.gate, &layer.up};
  if (layer.routed && layer.experts.norm.empty()) {
    parts.insert(parts.end(), {&layer.experts.gate.front(), &layer.experts.up.front()});
  }
  return parts;
}

const Source& source_for(const Weights& reader, const Normed& x) {
  size_t index = 0;
  while (!reads(&reader, index, x.at(index).x.type)) ++index;
  return x[index];
}

class Step {
 public:
  Step(const Pass& pass, WeightStore& store, const State& state)
      : pass_(pass),
        store_(store),
        model_(store.model()),
        state_(state),
        memory_(state.activations),
        sequences_(pass.kind == Pass::Kind::step ? state.cell.batch : 1),
        rows_(sequences_ * pass.tokens) {}

  std::vector<Operation> build() {
    for (const auto* cache : {&state_.global_cache, &state_.local_cache}) {
      if (*cache) add("translate", (*cache)->translate(pass_.sequence, sequences_));
    }
    embed();
    const std::vector<Layer>& layers = model_.layers;
    Normed x = norm("input_norm", {.x = residual()}, layers.front().mixer_norm,
                    mixer_inputs(layers.front()));
    for (size_t i = 0; i < layers.size(); ++i) {
      const Layer& layer = layers[i];
      layer.mixer == Mixer::delta_net ? delta_net(layer, x) : attention(layer, x);
      x = add_norm("ffn_norm", layer.mixer_post_norm, 1, layer.ffn_norm, ffn_inputs(layer));
      if (!layer.routed) {
        feed_forward(layer, x, branch());
      } else if (layer.experts.norm.empty()) {
        mixture(layer, x);
      } else {
        normed_mixture(layer, x);
      }
      const bool last = i + 1 == layers.size();
      x = add_norm("mixer_norm", layer.routed ? kNoNorm : layer.ffn_post_norm, layer.output_scale,
                   last ? model_.final_norm : layers[i + 1].mixer_norm,
                   last ? Parts{&head()} : mixer_inputs(layers[i + 1]));
    }
    if (pass_.kind != Pass::Kind::prompt) sample(x.front());
    return std::move(operations_);
  }

 private:
  void embed() {
    add("embed",
        Embed{.table = shape_of(model_.embedding),
              .ids = (pass_.kind == Pass::Kind::step ? state_.tokens : state_.prompt).data(),
              .rows = rows_,
              .scale = model_.embedding_scale,
              .y = residual()},
        {operand(field_of<Embed, &Embed::table>, model_.embedding)});
  }

  // residual = (residual + post_norm(branch)) * scale, then its norm for `readers`.
  Normed add_norm(const std::string& site, const std::vector<float>& post_norm, float scale,
                  const std::vector<float>& weight, const Parts& readers) {
    Norm sum{.x = branch(),
             .branch_weight = store_.vector(post_norm).data(),
             .residual = residual(),
             .sum_scale = scale};
    side_ = 1 - side_;
    sum.sum = residual();
    return norm(site, sum, weight, readers);
  }

  // `call` says what to take the norm of, and leaves that in the residual. Each type after the
  // first is a plain norm of it.
  Normed norm(const std::string& site, Norm call, const std::vector<float>& weight,
              const Parts& readers) {
    Normed normed;
    for (const Scalar type : input_types(readers)) {
      const size_t index = normed.size();
      const Activations::Normed& memory = memory_.normed.at(index);
      const Weights* first_reader = *std::ranges::find_if(
          readers, [&](const Weights* reader) { return reads(reader, index, type); });
      call.rows = rows_;
      call.width = model_.hidden;
      call.eps = model_.eps;
      call.weight = store_.vector(weight).data();
      call.y = {memory.values.data(), type, model_.hidden};
      call.group_sums = takes_group_sums(first_reader) ? memory.group_sums.data() : nullptr;
      add(site, call);
      normed.push_back({call.y, call.group_sums});
      call = {.x = residual()};
    }
    return normed;
  }

  void attention(const Layer& layer, const Normed& x) {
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
                  .scratch = memory_.pool_write_scratch,
                  .bias = store_.vector(layer.qkv_bias)});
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
                        .scratch = memory_.scratch});
    project_back(site + "_out", layer.out);
  }

  void delta_net(const Layer& layer, const Normed& x) {
    const DeltaNetShape& shape = model_.delta_net;
    const Input qkv = project_inputs("delta_in", layer, x, Scalar::f32);
    const Input z = offset(qkv, layer.qkv.matrix.rows);
    const Input a = offset(z, layer.z.matrix.rows);
    const DeltaNet net{.sequences = sequences_,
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
                       .eps = model_.eps,
                       .scratch = memory_.scratch};
    add("delta_net", net);
    add("delta_norm", GatedNorm{rows_, shape.value_heads, shape.value_dim, model_.eps, net.out, z,
                                store_.vector(layer.gated_norm).data(), mixed(layer.out)});
    project_back("delta_out", layer.out);
  }

  // y = down(activation(gate x) * up x)
  void feed_forward(const Layer& layer, const Normed& x, Output y) {
    project("ffn_gate", layer.gate, x, {.y = {memory_.gate.data(), Scalar::f32, model_.ffn}});
    project("ffn_up", layer.up, x,
            {.y = mixed(layer.down),
             .epilogue = gate_epilogue(model_.activation),
             .gate = memory_.gate.data()});
    project("ffn_down", layer.down, {{mixed(layer.down)}}, {.y = y});
  }

  // branch = the sum of share * expert(x) over the chosen experts, and over any shared one
  void mixture(const Layer& layer, const Normed& x) {
    const Route routed = route(layer.experts, layer.ffn_norm);
    activate_experts(layer.experts, routed, x);
    Output shared;
    if (layer.gate.present()) feed_forward(layer, x, shared = hidden(memory_.experts.shared));
    sum_experts(layer.experts, routed, shared, branch());
  }

  // branch = post_norm(norm(feed_forward(x)) + norm(the experts' sum)), where the experts read a
  // norm of their own.
  void normed_mixture(const Layer& layer, const Normed& x) {
    const Experts& experts = layer.experts;
    const Output shared = hidden(memory_.experts.shared);
    const Output sum = hidden(memory_.experts.routed);
    feed_forward(layer, x, sum);
    add("shared_post_norm", Norm{.rows = rows_,
                                 .width = model_.hidden,
                                 .eps = model_.eps,
                                 .x = sum,
                                 .weight = store_.vector(experts.shared_post_norm).data(),
                                 .y = shared});
    const Normed own = norm("expert_norm", {.x = residual()}, experts.norm,
                            {&experts.gate.front(), &experts.up.front()});
    const Route routed = route(experts, experts.router_norm);
    activate_experts(experts, routed, own);
    sum_experts(experts, routed, {}, sum);
    add("expert_post_norm", Norm{.rows = rows_,
                                 .width = model_.hidden,
                                 .eps = model_.eps,
                                 .x = sum,
                                 .branch_weight = store_.vector(experts.post_norm).data(),
                                 .residual = shared,
                                 .sum = shared,
                                 .weight = store_.vector(layer.ffn_post_norm).data(),
                                 .y = branch()});
  }

  // The router takes its own norm of the residual, which is never rounded to 16 bits.
  Route route(const Experts& experts, const std::vector<float>& norm_weight) {
    const Activations::OfExperts& memory = memory_.experts;
    const int used = model_.experts.used;
    const Route call{
        .router = shape_of(experts.router),
        .x = residual(),
        .norm_weight = store_.vector(norm_weight).data(),
        .eps = model_.eps,
        .rows = rows_,
        .used = used,
        .among_chosen = model_.experts.among_chosen,
        .scales = store_.vector(experts.scales).data(),
        .shared_gate = store_.vector(experts.shared_gate).data(),
        .chosen = &memory.chosen[int64_t{routes_seen_++} * rows_ * used],
        .shares = memory.shares.data(),
        .shared_share = experts.shared_gate.empty() ? nullptr : memory.shared_share.data(),
        .scratch = memory.scratch};
    add("route", call, {operand(field_of<Route, &Route::router>, experts.router)});
    return call;
  }

  // For each choice, activation(gate x) * up x.
  void activate_experts(const Experts& experts, const Route& routed, const Normed& x) {
    float* gate = memory_.experts.gate.data();
    project_experts(
        "expert_gate", experts.gate, routed,
        {.x = source_for(experts.gate.front(), x).x, .y = {gate, Scalar::f32, model_.experts.ffn}});
    project_experts("expert_up", experts.up, routed,
                    {.x = source_for(experts.up.front(), x).x,
                     .y = activated(experts),
                     .epilogue = gate_epilogue(model_.activation),
                     .gate = gate});
  }

  void sum_experts(const Experts& experts, const Route& routed, Input shared, Output y) {
    project_experts("expert_down", experts.down, routed,
                    {.x = activated(experts),
                     .y = y,
                     .shares = routed.shares,
                     .shared = shared,
                     .shared_share = routed.shared_share});
  }

  void project_experts(const std::string& site, const std::vector<Weights>& experts,
                       const Route& routed, ExpertGemv gemv) {
    Operand stack{field_of<ExpertGemv, &ExpertGemv::weights>};
    for (const Weights& expert : experts) stack.parts.push_back(&expert);
    gemv.experts = model_.experts.count;
    gemv.weights = shape_of(experts.front());
    gemv.weights.rows *= gemv.experts;
    gemv.used = routed.used;
    gemv.rows = rows_;
    gemv.chosen = routed.chosen;
    gemv.scratch = memory_.scratch;
    add(site, gemv, {stack});
  }

  // Only each sequence's last row has a token to choose.
  void sample(Source x) {
    const int last = pass_.tokens - 1;
    x.x = row_of(x.x, last);
    if (x.group_sums != nullptr) x.group_sums += int64_t{last} * model_.hidden / kAffineWeights;
    float* logits = &state_.logits[int64_t{pass_.sequence} * model_.vocabulary];
    project("head", head(), {x},
            {.y = {logits, Scalar::f32, model_.vocabulary},
             .rows = sequences_,
             .epilogue = model_.logit_cap > 0 ? Epilogue::soft_cap : Epilogue::none,
             .cap = model_.logit_cap});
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
  Input project_inputs(const std::string& site, const Layer& layer, const Normed& x, Scalar type) {
    const Parts parts = mixer_inputs(layer);
    Output all{memory_.projected.data(), type, 0};
    for (const Weights* part : parts) all.stride += part->matrix.rows;
    Output y = all;
    for (const Weights* part : parts) {
      project(site, *part, x, {.y = y});
      y = offset(y, part->matrix.rows);
    }
    return all;
  }

  // branch = weights mixed
  void project_back(const std::string& site, const Weights& weights) {
    project(site, weights, {{mixed(weights)}}, {.y = branch()});
  }

  // `gemv` has the output, any epilogue, and its rows if they are fewer than the pass's.
  void project(const std::string& site, const Weights& weights, const Normed& x, Gemv gemv) {
    const Source& source = source_for(weights, x);
    gemv.weights = shape_of(weights);
    gemv.x = source.x;
    if (takes_group_sums(&weights)) gemv.group_sums = source.group_sums;
    if (gemv.rows == 0) gemv.rows = rows_;
    gemv.scratch = memory_.scratch;
    add(site, gemv, {operand(field_of<Gemv, &Gemv::weights>, weights)});
  }

  // A tied head reads the embedding's bank.
  [[nodiscard]] Operand operand(Matrix& (*field)(Call&), const Weights& weights) const {
    return {field, {&weights}, &weights == &model_.embedding ? "embedding" : ""};
  }

  [[nodiscard]] const Weights& head() const {
    return model_.head.present() ? model_.head : model_.embedding;
  }

  [[nodiscard]] Output residual() const {
    return {memory_.residuals.at(side_).data(), model_.residual_type, model_.hidden};
  }
  [[nodiscard]] Output hidden(std::span<float> values) const {
    return {values.data(), Scalar::f32, model_.hidden};
  }
  [[nodiscard]] Output branch() const { return hidden(memory_.branch); }
  [[nodiscard]] Output activated(const Experts& experts) const {
    return {memory_.experts.mixed.data(), input_type(&experts.down.front()), model_.experts.ffn};
  }
  [[nodiscard]] Output mixed(const Weights& reader) const {
    return {memory_.mixed.data(), input_type(&reader), reader.matrix.cols};
  }

  void add(const std::string& site, const Call& call, std::vector<Operand> weights = {}) {
    operations_.push_back({site, call, std::move(weights)});
  }

  const Pass& pass_;
  WeightStore& store_;
  const Model& model_;
  const State& state_;
  const Activations& memory_;
  int sequences_;
  int rows_;
  int side_ = 0;  // which buffer holds the residual
  std::map<Mixer, int> layers_seen_;
  int routes_seen_ = 0;
  std::vector<Operation> operations_;
};

}  // namespace

std::vector<Operation> operations_of(const Pass& pass, WeightStore& weights, const State& state) {
  return Step(pass, weights, state).build();
}

}  // namespace abba::decode
