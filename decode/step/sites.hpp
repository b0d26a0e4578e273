#pragma once

// The places in a step where a plan chooses.

#include <string>
#include <vector>

#include "decode/step/step.hpp"

namespace abba::decode {

// A site that runs an operation, with its first call.
struct Site {
  std::string name;
  Call call;
  std::vector<std::string> banks;  // of its weights
};

// A site that shapes the step itself. No choice there changes a bit.
struct StepSite {
  std::string name;
  std::vector<std::string> variants;  // the first is `plain`'s
  std::string default_variant;
  std::vector<std::string> skipped;  // by a tune, unless it is asked for all variants
};

// Results are filed under it. Unlike models can have one name, such as "checkpoint-500".
std::string identity_of(const Model& model);

// The most tokens in a pass of a prompt: in a prefill cell, what `plan` gives the site "pass".
int pass_size_of(const Cell& cell, const Capabilities& device, const Plan& plan = {});

// The pass that a cell spends its time in.
Pass main_pass(const Cell& cell, int pass_size);

// Every site that some plan uses, in the order of the step.
std::vector<Site> sites_of(WeightStore& weights, const State& state);
// The same without loading the model. The calls' pointers are not to be followed.
std::vector<Site> sites_of(Device& device, const Model& model, const Cell& cell);

// The calls that each site makes, one of each signature: a fusion can give it a second.
std::map<std::string, std::vector<Call>> calls_by_site(WeightStore& weights, const State& state);

std::vector<StepSite> step_sites_of(const Model& model, const Capabilities& device,
                                    const Cell& cell = {});
// The device's queue, in the mode that `plan` gives the site "launch".
Queue queue_of(const Device& device, const Plan& plan);

}  // namespace abba::decode
