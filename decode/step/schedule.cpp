#include "decode/step/schedule.hpp"

#include <algorithm>

#include "decode/step/tasks.hpp"

namespace abba::decode {
namespace {

const Variant* choose(const Operation& operation, const Plan& plan, const Capabilities& device) {
  if (!plan.contains(operation.site)) return &default_variant(operation.call, device);
  const std::string& name = plan.at(operation.site);
  for (const Variant* variant : variants_for(operation.call, device)) {
    if (variant->name == name) return variant;
  }
  refuse("site " + operation.site, "has no variant " + name);
}

void bind_weights(Launch& launch, const Operation& operation, const WeightStore::Lease& lease) {
  const auto bound = [&](const WeightRef& weights) {
    return lease.at({weights.bank, launch.variant->order})->matrices.at(weights.index);
  };
  if (!operation.weights) return;
  if (auto* embed = std::get_if<Embed>(&launch.call)) {
    embed->table = bound(*operation.weights);
    return;
  }
  auto& gemv = std::get<Gemv>(launch.call);
  gemv.weights = bound(*operation.weights);
  if (operation.up) gemv.up = bound(*operation.up);
}

int64_t bytes_of(const Call& call, std::span<const int> starts) {
  if (const auto* gemv = std::get_if<Gemv>(&call)) {
    Matrix unpadded = gemv->weights;
    unpadded.order = Order::canonical;
    return storage_bytes(unpadded) * (gemv->gated() ? 2 : 1);
  }
  if (const auto* net = std::get_if<DeltaNet>(&call)) {
    return int64_t{2} * net->sequences * net->value_heads * net->key_dim * net->value_dim *
           size_of(Scalar::f32);
  }
  int64_t bytes = 0;
  if (const auto* attention = std::get_if<Attention>(&call)) {
    for (const int start : starts) {
      const int64_t keys = start + attention->batch.tokens - attention->first_key(start);
      bytes += 2 * keys * attention->pool.slot_elements() * size_of(Scalar::bf16);
    }
  }
  return bytes;
}

}  // namespace

Schedule schedule_of(const Pass& pass, const Plan& plan, WeightStore& weights, const State& state) {
  const StepChoices choices = step_choices_of(plan);
  const Device& device = weights.device();
  const auto operations = operations_of(pass, weights, state, choices.fuse_delta_norm);
  Schedule schedule{.queue = {device.queue().stream, choices.overlap, choices.max_shared}};

  std::map<std::string, const Variant*> chosen;
  std::set<WeightStore::Key> wanted;
  for (const Operation& operation : operations) {
    const Variant*& variant = chosen[operation.site];
    if (variant == nullptr) variant = choose(operation, plan, device.capabilities());
    if (operation.weights) wanted.emplace(operation.weights->bank, variant->order);
  }
  schedule.weights = weights.lease(wanted);
  for (const Operation& operation : operations) {
    schedule.launches.push_back({operation.site, chosen.at(operation.site), operation.call});
    bind_weights(schedule.launches.back(), operation, schedule.weights);
  }
  schedule.tasks = tasks_of(schedule.launches, device.capabilities(), state);
  return schedule;
}

int64_t bytes_moved(const Schedule& schedule, std::span<const int> starts) {
  int64_t bytes = 0;
  for (const Launch& launch : schedule.launches) bytes += bytes_of(launch.call, starts);
  return bytes;
}

}  // namespace abba::decode
