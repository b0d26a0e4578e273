#pragma once

// A cell of a model on a device: what all the instances of its plans share.

#include "decode/run/runtime.hpp"
#include "decode/user/user_kernels.hpp"

namespace abba::decode {

struct LoadedModel {
  LoadedModel(Device& device, Model described)
      : model(std::move(described)), weights(device, model) {}

  const Model model;
  WeightStore weights;
};

class Workload {
 public:
  Workload(std::shared_ptr<LoadedModel> loaded, const Cell& cell, UserKernels& kernels);

  [[nodiscard]] const Model& model() const { return loaded_->model; }
  [[nodiscard]] WeightStore& weights() const { return loaded_->weights; }
  [[nodiscard]] Device& device() const { return weights().device(); }
  [[nodiscard]] State& state() { return state_; }
  [[nodiscard]] const Cell& cell() const { return state_.cell; }

  // Everything but the environment and the bandwidth.
  [[nodiscard]] const sdk::Description& description() const { return description_; }

  // `plan`, with the step sites that it leaves out; an invalid-plan failure if it names anything
  // that is not here. The other sites it leaves out take each pass's own default. The users'
  // kernels in it are compiled.
  [[nodiscard]] Plan accept(Plan plan) const;

  // Of the users' kernels in a plan, the idle ones too. It runs no step.
  UserKernels::Verdict check_kernels(const Plan& plan);

  // The worst of our own variants in a schedule against their float64 references, each at its
  // site's shape.
  double tolerance_used(const Schedule& schedule);

  // Checks those of a plan's variants that need a second order of their weights. Once that order is
  // made, a small card has no room left for the check.
  void check_ahead(const Plan& plan);

 private:
  double tolerance_used(const std::string& site, const Call& call, const Variant& variant);

  std::shared_ptr<LoadedModel> loaded_;
  UserKernels& kernels_;
  State state_;
  std::vector<Site> sites_ = sites_of(weights(), state_);
  sdk::Description description_;
  std::map<std::pair<std::string, const Variant*>, double> tolerances_;
};

}  // namespace abba::decode
