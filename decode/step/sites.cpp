#include "decode/step/sites.hpp"

#include <algorithm>

#include "decode/step/fusion.hpp"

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
  const FusionTarget target{weights.device().capabilities(), state.activations};
  for (const Operation& operation :
       fuse(operations_of(main_pass(state.cell), weights, state), nullptr, target)) {
    std::vector<std::string> banks;
    for (const Operand& operand : operation.weights) {
      banks.push_back(weights.matrix(operation.bank_of(operand), operand.parts).bank);
    }
    if (std::ranges::count(sites, operation.site, &Site::name) > 0) continue;
    sites.push_back({operation.site, operation.call, std::move(banks)});
  }
  return sites;
}

std::vector<Site> sites_of(Device& device, const Model& model, const Cell& cell) {
  WeightStore weights(device, model);
  return sites_of(weights, State(device, model, cell, cell.context + 1, main_pass(cell).tokens));
}

std::vector<StepSite> step_sites_of(const Model& model, const Capabilities& device) {
  std::vector<StepSite> sites;
  for (const Fusion* fusion : kFusions) {
    if (fusion->decider != Fusion::Decider::plan || !fusion->offered(model)) continue;
    sites.push_back({std::string(fusion->site), {kSplit, kFused}, kFused});
  }
  if (device.architecture >= 90) {
    sites.push_back({"launch", {"serial", "overlapped", "overlapped-max-shared"}, "overlapped"});
  }
  return sites;
}

Queue queue_of(const Device& device, const Plan& plan) {
  const std::string launch = plan.contains("launch") ? plan.at("launch") : "serial";
  return {.stream = device.queue().stream,
          .overlap = launch.starts_with("overlapped"),
          .max_shared = launch == "overlapped-max-shared"};
}

}  // namespace abba::decode
