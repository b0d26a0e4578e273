#include "decode/step/sites.hpp"

#include <algorithm>

namespace abba::decode {

std::string identity_of(const Model& model) {
  if (std::ranges::count(preset_names(), model.name) > 0 && model.seeded) return model.name;
  uint64_t hash = static_cast<uint64_t>(model.architecture);
  for (const int64_t size : {int64_t{model.hidden}, int64_t{model.ffn}, int64_t{model.vocabulary},
                             std::ssize(model.layers), weight_bytes(model)}) {
    hash = random_bits(hash, size);
  }
  return fmt::format("{}@{:06x}", model.name, hash >> 40);
}

Pass main_pass(const Cell& cell) {
  if (cell.phase == Phase::decode) return {};
  return {Pass::Kind::prompt_end, 0, std::min(cell.context, kMaxPass)};
}

std::vector<Site> sites_of(WeightStore& weights, const State& state) {
  std::vector<Site> sites;
  for (const Operation& operation : operations_of(main_pass(state.cell), weights, state, false)) {
    if (std::ranges::count(sites, operation.site, &Site::name) > 0) continue;
    sites.push_back(
        {operation.site, operation.call, operation.weights ? operation.weights->bank : ""});
  }
  return sites;
}

std::vector<Site> sites_of(Device& device, const Model& model, const Cell& cell) {
  WeightStore weights(device, model);
  return sites_of(weights, State(device, model, cell, cell.context + 1, main_pass(cell).tokens));
}

std::vector<StepSite> step_sites_of(const Model& model, const Capabilities& device) {
  std::vector<StepSite> sites;
  if (model.delta_net.value_heads > 0)
    sites.push_back({"delta_fusion", {"split", "fused"}, "fused"});
  if (device.architecture >= 90) {
    sites.push_back({"launch", {"serial", "overlapped", "overlapped-max-shared"}, "overlapped"});
  }
  return sites;
}

StepChoices step_choices_of(const Plan& plan) {
  const auto chosen = [&](const std::string& site) {
    return plan.contains(site) ? plan.at(site) : "";
  };
  return {.fuse_delta_norm = chosen("delta_fusion") == "fused",
          .overlap = chosen("launch").starts_with("overlapped"),
          .max_shared = chosen("launch") == "overlapped-max-shared"};
}

}  // namespace abba::decode
