#include "decode/memory/state.hpp"

#include <algorithm>
#include <utility>

#include "decode/memory/weights.hpp"
#include "kernels/attention/attention.hpp"
#include "kernels/experts/experts.hpp"
#include "kernels/sample/sample.hpp"

#include "kernels/chain/attention/attention.hpp"
#include "kernels/chain/chain.hpp"
#include "kernels/chain/deferred_delta.hpp"

namespace abba::decode {
namespace {

int64_t state_of_a_sequence(const DeltaNetShape& delta) {
  return int64_t{delta.value_heads} *
         DeltaNet{.key_dim = delta.key_dim, .value_dim = delta.value_dim}.head_state();
}

int64_t updates_of_a_sequence(const DeltaNetShape& delta, const Device& device) {
  const bool may_defer = device.capabilities().architecture >= 90 &&
                         delta.key_dim == kMaxDeltaDim && delta.value_dim == kMaxDeltaDim;
  return may_defer ? int64_t{delta.value_heads} * kDeferredUpdateFloats : 0;
}

int64_t scratch_for_many_rows(const Model& model, int rows, int pass) {
  int64_t most = scratch_elements(
      DeltaNet{.sequences = 1, .tokens = pass, .value_heads = model.delta_net.value_heads});
  const auto fit = [&](const auto& call) { most = std::max(most, scratch_elements(call)); };
  fit(Gemv{.weights = {.cols = model.hidden}, .rows = rows});
  for (const Layer& layer : model.layers) {
    for (const Weights* weights : {&layer.out, &layer.down})
      fit(Gemv{.weights = weights->matrix, .rows = rows});
  }
  const ExpertShape& shape = model.experts;
  if (shape.count == 0) return most;
  ExpertGemv experts{
      .weights = {.cols = model.hidden}, .experts = shape.count, .used = shape.used, .rows = rows};
  fit(experts);
  const float share = 1;  // any selects the summed form
  experts.weights = {.rows = shape.count * model.hidden, .cols = shape.ffn};
  experts.shares = &share;
  fit(experts);
  return most;
}

}  // namespace

State::State(Device& device, const Model& model, const Cell& decoded, int position_limit, int pass)
    : cell(decoded), limit(position_limit), device_(device), model_(model), arena_(device) {
  const int kept = std::max(pass, kRewoundSteps);
  const auto layers_of = [&](Mixer mixer) {
    return static_cast<int>(std::ranges::count(model.layers, mixer, &Layer::mixer));
  };
  if (const int layers = layers_of(Mixer::attention); layers > 0) {
    global_cache.emplace(device, model.attention, layers, cell.batch, limit, kept);
  }
  if (const int layers = layers_of(Mixer::local_attention); layers > 0) {
    local_cache.emplace(device, model.local_attention, layers, cell.batch, limit, kept);
  }
  sequence_state_ = state_of_a_sequence(model.delta_net);
  recurrent_ = arena_.allocate<float>({layers_of(Mixer::delta_net), cell.batch, sequence_state_},
                                      "the recurrent state");
  deferred_ = arena_.allocate<float>(
      {layers_of(Mixer::delta_net), cell.batch, updates_of_a_sequence(model.delta_net, device)},
      "the recurrent state");
  positions = arena_.allocate<int32_t>({cell.batch}, "positions");
  tokens = arena_.allocate<int32_t>({cell.batch}, "tokens");
  prompt = arena_.allocate<int32_t>({pass}, "the prompt");
  logits = arena_.allocate<float>({cell.batch, model.vocabulary}, "logits");
  allocate_activations(std::max(cell.batch, pass), pass);
  if (model.experts.count > 0) allocate_for_experts(std::max(cell.batch, pass));
}

void State::allocate_activations(int rows, int pass) {
  int64_t projected = 0;
  int64_t heads = 0;
  int64_t mixed_bytes = 0;
  for (const Layer& layer : model_.layers) {
    int64_t width = 0;
    for (const Weights* part :
         {&layer.q, &layer.k, &layer.v, &layer.qkv, &layer.z, &layer.a, &layer.b}) {
      width += part->matrix.rows;
    }
    projected = std::max(projected, width);
    heads = std::max<int64_t>(heads, layer.out.matrix.cols);
    for (const Matrix* reader : {&layer.out.matrix, &layer.down.matrix}) {
      mixed_bytes =
          std::max(mixed_bytes, int64_t{reader->cols} * size_of(scalar_of(reader->encoding)));
    }
  }
  const auto floats = [&](int64_t width) {
    return arena_.allocate<float>({rows, width}, "activations");
  };
  Activations& a = activations;
  a.residuals = {floats(model_.hidden), floats(model_.hidden)};
  for (Activations::Normed& normed : a.normed) {
    normed = {floats(model_.hidden), floats(model_.hidden / kAffineWeights)};
  }
  a.gate = a.heads = floats(std::max<int64_t>(model_.ffn, heads));
  a.projected = floats(projected);
  a.mixed = floats(ceil_div<int64_t>(mixed_bytes, sizeof(float)));
  a.branch = floats(model_.hidden);
  a.queries = arena_.allocate<uint16_t>({rows, heads}, "activations");
  a.sample_scratch = arena_.allocate<uint64_t>({scratch_elements(Sample{.rows = rows})}, "scratch");
  a.chain_arrivals = arena_.allocate<uint64_t>({1}, "scratch");
  const bool used = device_.capabilities().backend == Backend::cuda;
  a.chain_workspace = arena_.allocate<std::byte>({used ? kChainWorkspaceBytes : 0}, "scratch");
  a.attention_workspace =
      arena_.allocate<std::byte>({used ? kAttentionWorkspaceBytes : 0}, "scratch");

  int64_t written = 0;
  int64_t scratch = 0;
  for (const AttentionShape* shape : {&model_.attention, &model_.local_attention}) {
    written = std::max(written, (shape->heads + int64_t{2} * shape->kv_heads) * shape->head_dim);
    scratch = std::max(scratch, scratch_elements(Attention{.batch = {rows, 1},
                                                           .pool = {.head_dim = shape->head_dim},
                                                           .heads = shape->heads}));
  }
  a.pool_write_scratch = arena_.allocate<uint16_t>({rows, written}, "activations");
  a.scratch = arena_.allocate<float>(
      {used ? std::max(scratch, scratch_for_many_rows(model_, rows, pass)) : 0}, "scratch");
}

void State::allocate_for_experts(int rows) {
  const ExpertShape& shape = model_.experts;
  const auto floats = [&](int64_t width) {
    return arena_.allocate<float>({rows, width}, "activations");
  };
  activations.experts = {
      .chosen = arena_.allocate<int32_t>({std::ssize(model_.layers), rows, shape.used}, "choices"),
      .shares = floats(shape.used),
      .shared_share = floats(1),
      .scratch = floats(scratch_elements(Route{.router = {.rows = shape.count}, .rows = 1})),
      .gate = floats(int64_t{shape.used} * shape.ffn),
      .mixed = floats(int64_t{shape.used} * shape.ffn),
      .shared = floats(model_.hidden),
      .routed = floats(model_.hidden)};
}

float* State::recurrent_state(int index, int sequence) const {
  return recurrent_.data() + (index * cell.batch + sequence) * sequence_state_;
}

float* State::deferred_updates(const DeltaNet& net) const {
  const int64_t heads_before = (net.state - recurrent_.data()) / net.head_state();
  return deferred_.data() + heads_before * kDeferredUpdateFloats;
}

void State::set_position(int sequence, int32_t position) {
  device_.copy(&positions[sequence], &position, sizeof position);
}

void State::rewind_to_context() {
  // Steps only add keys after the context, and write each before they read it.
  if (!std::exchange(caches_seeded_, true)) {
    if (global_cache) global_cache->seed(cell.context);
    if (local_cache) local_cache->seed(cell.context);
  }
  constexpr float kStateDeviation = 0.1F;
  constexpr int kStateSeed = 16;  // of the first sequence; every recorded hash depends on it
  const auto layers = std::ranges::count(model_.layers, Mixer::delta_net, &Layer::mixer);
  std::vector<int32_t> next;
  for (int sequence = 0; sequence < cell.batch; ++sequence) {
    for (int index = 0; index < layers; ++index) {
      device_.fill({.blocks = sequence_state_,
                    .data = reinterpret_cast<std::byte*>(recurrent_state(index, sequence)),
                    .seed = random_bits(kStateSeed + sequence, index),
                    .deviation = kStateDeviation});
    }
    next.push_back(seeded_token(model_, sequence, cell.context));
  }
  device_.clear(deferred_.data(), static_cast<int64_t>(deferred_.size_bytes()));
  const std::vector<int32_t> starts(cell.batch, cell.context);
  device_.copy(tokens.data(), next.data(), static_cast<int64_t>(tokens.size_bytes()));
  device_.copy(positions.data(), starts.data(), static_cast<int64_t>(positions.size_bytes()));
}

void State::rewind_to_start() {
  caches_seeded_ = false;
  device_.clear(recurrent_.data(), static_cast<int64_t>(recurrent_.size_bytes()));
  device_.clear(deferred_.data(), static_cast<int64_t>(deferred_.size_bytes()));
}

void require_room_for(const Device& device, const Model& model, const Cell& cell) {
  int64_t cache =
      std::ranges::count(model.layers, Mixer::delta_net, &Layer::mixer) * cell.batch *
      (state_of_a_sequence(model.delta_net) + updates_of_a_sequence(model.delta_net, device)) *
      int64_t{sizeof(float)};
  for (const auto& [mixer, shape] : {std::pair(Mixer::attention, &model.attention),
                                     {Mixer::local_attention, &model.local_attention}}) {
    const auto layers = static_cast<int>(std::ranges::count(model.layers, mixer, &Layer::mixer));
    cache += PagedCache::bytes(*shape, layers, cell.batch, cell.context);
  }
  require_room(device, weight_bytes(model) + cache,
               fmt::format("the weights of {} and {:.2f} GB of KV cache and state", model.name,
                           static_cast<double>(cache) / 1e9));
}

int32_t seeded_token(const Model& model, int sequence, int position) {
  return static_cast<int32_t>(random_bits(random_bits(1, sequence), position) % model.vocabulary);
}

}  // namespace abba::decode
