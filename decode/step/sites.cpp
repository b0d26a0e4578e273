#include "decode/step/sites.hpp"

#include <algorithm>

#include "decode/step/fusion.hpp"

namespace abba::decode {
namespace {

constexpr const char* kPassSite = "pass";
constexpr int kSmallestPass = 64;
// Dense layers gain nothing past 64, but each of many experts sees only a few of the rows.
constexpr int kCpuPass = 512;

std::string pass_variant(int tokens) { return fmt::format("tokens-{}", tokens); }

// A table's entry serves a range of contexts, so every context has every size. A tune skips those
// that cut the prompt as another does, and those far below the default.
StepSite pass_site(const Cell& cell, const Capabilities& device) {
  const int by_default = pass_size_of(cell, device);
  const int default_tokens = main_pass(cell, by_default).tokens;
  StepSite site{kPassSite, {}, pass_variant(by_default)};
  for (int size = kSmallestPass; size <= kMaxPass; size *= 2) {
    site.variants.push_back(pass_variant(size));
    const bool repeats = main_pass(cell, size).tokens == default_tokens ||
                         (size > kSmallestPass && size / 2 >= cell.context);
    if (size != by_default && (repeats || 4 * size < default_tokens)) {
      site.skipped.push_back(site.variants.back());
    }
  }
  return site;
}

}  // namespace

std::string identity_of(const Model& model) {
  const std::string without_weights = model.name.substr(0, model.name.find(':'));
  if (std::ranges::count(preset_names(), without_weights) > 0 && model.seeded) return model.name;
  uint64_t hash = static_cast<uint64_t>(model.architecture);
  for (const int64_t size : {int64_t{model.hidden}, int64_t{model.ffn}, int64_t{model.vocabulary},
                             std::ssize(model.layers), weight_bytes(model)}) {
    hash = random_bits(hash, size);
  }
  return fmt::format("{}@{:06x}", model.name, hash >> 40);
}

int pass_size_of(const Cell& cell, const Capabilities& device, const Plan& plan) {
  // A decode cell's variants are for few rows, and gain nothing from the memory of a long pass.
  if (cell.phase == Phase::decode) return kSmallestPass;
  const auto choice = plan.find(kPassSite);
  for (int size = kSmallestPass; size <= kMaxPass && choice != plan.end(); size *= 2) {
    if (choice->second == pass_variant(size)) return size;
  }
  return device.backend == Backend::cuda ? kMaxPass : kCpuPass;
}

Pass main_pass(const Cell& cell, int pass_size) {
  if (cell.phase == Phase::decode) return {};
  return {Pass::Kind::prompt_end, 0, std::min(cell.context, pass_size)};
}

std::vector<Site> sites_of(WeightStore& weights, const State& state) {
  std::vector<Site> sites;
  const FusionTarget target{weights.device().capabilities(), state};
  const Pass pass = main_pass(state.cell, pass_size_of(state.cell, target.device));
  for (const Operation& operation : fuse(operations_of(pass, weights, state), nullptr, target)) {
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
  const int pass = main_pass(cell, pass_size_of(cell, device.capabilities())).tokens;
  return sites_of(weights, State(device, model, cell, cell.context + 1, pass));
}

std::map<std::string, std::vector<Call>> calls_by_site(WeightStore& weights, const State& state) {
  const FusionTarget target{weights.device().capabilities(), state};
  const Pass pass = main_pass(state.cell, pass_size_of(state.cell, target.device));
  Plan fused;
  for (const StepSite& site : step_sites_of(weights.model(), target.device)) {
    fused[site.name] = site.default_variant;
  }
  std::map<std::string, std::vector<Call>> calls;
  for (const Plan* plan : std::array<const Plan*, 2>{nullptr, &fused}) {
    for (const Operation& operation : fuse(operations_of(pass, weights, state), plan, target)) {
      if (!operation.members.empty()) continue;  // a chain leaves its calls as they are
      std::vector<Call>& known = calls[operation.site];
      if (std::ranges::count(known, signature_of(operation.call), signature_of) > 0) continue;
      known.push_back(operation.call);
    }
  }
  return calls;
}

std::vector<StepSite> step_sites_of(const Model& model, const Capabilities& device,
                                    const Cell& cell) {
  std::vector<StepSite> sites;
  for (const Fusion* fusion : kFusions) {
    if (fusion->decider != Fusion::Decider::plan || !fusion->offered(model)) continue;
    sites.push_back({std::string(fusion->site), {kSplit, kFused}, kFused});
  }
  if (device.architecture >= 90) {
    sites.push_back({"launch", {"serial", "overlapped", "overlapped-max-shared"}, "overlapped"});
  }
  if (cell.phase == Phase::prefill) sites.push_back(pass_site(cell, device));
  return sites;
}

Queue queue_of(const Device& device, const Plan& plan) {
  const std::string launch = plan.contains("launch") ? plan.at("launch") : "serial";
  return {.stream = device.queue().stream,
          .overlap = launch.starts_with("overlapped"),
          .max_shared = launch == "overlapped-max-shared"};
}

}  // namespace abba::decode
