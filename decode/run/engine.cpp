#include "decode/engine.hpp"

#include <algorithm>

#include "decode/run/decoder.hpp"
#include "decode/run/transcript.hpp"

namespace abba::decode {

struct Engine::Loaded {
  Device& device;
  const Model model;
  const Cell cell;
  WeightStore weights{device, model};
};

Engine::Engine(Device& device, const std::string& model, const Cell& cell) {
  require(cell.phase == Phase::decode, "phase", "is not decode");
  require_within(cell.batch, 1, kMaxBatch, "batch");
  require_within(cell.context, 1, kMaxContext, "context");
  loaded_.reset(new Loaded{device, load_model(model), cell});
  require_room_for(device, loaded_->model, cell);
}

Engine::~Engine() = default;

std::string Engine::model() const { return identity_of(loaded_->model); }

std::vector<Engine::Site> Engine::sites() const {
  std::vector<Site> sites;
  for (const auto& site : sites_of(loaded_->device, loaded_->model, loaded_->cell)) {
    sites.push_back({site.name, site.call});
  }
  for (const StepSite& site : step_sites_of(loaded_->model, loaded_->device.capabilities())) {
    sites.push_back({site.name, std::nullopt});
  }
  return sites;
}

Engine::Decoded Engine::decode(Plan plan, int steps) {
  require_within(steps, 1, kMaxSteps, "steps");
  auto& [device, model, cell, weights] = *loaded_;
  for (const StepSite& site : step_sites_of(model, device.capabilities())) {
    const std::string& variant = plan.emplace(site.name, site.default_variant).first->second;
    require(std::ranges::count(site.variants, variant) > 0, "site " + site.name,
            "has no variant " + variant);
  }
  State state(device, model, cell, cell.context + std::max(steps, kRewoundSteps), 1);
  Compiler compiler;
  Decoder decoder(compiler, weights, state, std::move(plan));
  decoder.schedule({});  // Nothing is compiled while the clock runs.
  decoder.start_at_context();
  Transcript transcript(cell.batch);
  double seconds = 0;
  for (int step = 0; step < steps; ++step) {
    seconds += device.time([&] { decoder.step(); });
    transcript.record(device, state);
  }
  if (!transcript.finite()) throw std::runtime_error("the decode gave logits that are not finite");
  return {transcript.tokens(), transcript.sequence_bits(), transcript.bits(), seconds};
}

}  // namespace abba::decode
