#pragma once

// The places in a step where a plan chooses.

#include <map>
#include <string>
#include <vector>

#include "decode/step/step.hpp"

namespace abba::decode {

using Plan = std::map<std::string, std::string>;  // site to variant

// A site that runs an operation, with its first call.
struct Site {
  std::string name;
  Call call;
  std::string bank;  // of its weights, if it has any
};

// A site that shapes the step itself. No choice there changes a bit.
struct StepSite {
  std::string name;
  std::vector<std::string> variants;  // the first is `plain`'s
  std::string default_variant;
};

struct StepChoices {
  bool fuse_delta_norm = false;
  bool overlap = false;
  bool max_shared = false;
};

// Results are filed under it. Unlike models can have one name, such as "checkpoint-500".
std::string identity_of(const Model& model);

// The pass that a cell spends its time in.
Pass main_pass(const Cell& cell);

// Every site that some plan uses, in the order of the step.
std::vector<Site> sites_of(WeightStore& weights, const State& state);
// The same without loading the model. The calls' pointers are not to be followed.
std::vector<Site> sites_of(Device& device, const Model& model, const Cell& cell);

std::vector<StepSite> step_sites_of(const Model& model, const Capabilities& device);
// `plan` names a variant for each of the model's step sites.
StepChoices step_choices_of(const Plan& plan);

}  // namespace abba::decode
