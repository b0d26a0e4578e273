#pragma once

// The one pass that decides every fusion. A fusion is a file in fusions/ and an entry of kFusions.

#include <array>
#include <optional>
#include <string_view>

#include "decode/memory/state.hpp"
#include "decode/step/operation.hpp"

namespace abba::decode {

// What the fused operations will run on.
struct FusionTarget {
  Capabilities device;
  const State& state;
  bool is_step = false;  // and not a prompt's pass
};

// An operation that gives the same results as `replaced` consecutive ones.
struct Fused {
  size_t replaced = 0;
  Operation operation;
};

struct Fusion {
  // What decides it. The pass goes through these in order.
  enum class Decider {
    model,     // it applies wherever it matches, and its result is a site
    plan,      // `site` is "fused", and its result stays at the site that it names
    variants,  // it reads the variants that the plan chose
  };

  Decider decider = Decider::model;
  // Fuses operations from the first of `next` on, if it can. `next` is not empty.
  std::optional<Fused> (*match)(std::span<const Operation> next, const FusionTarget&) = nullptr;

  // For Decider::plan: the site that chooses "split" or "fused", and the models that have it.
  std::string_view site;
  bool (*offered)(const Model&) = nullptr;
};

extern const Fusion kStackedProjections, kGateUp, kDeltaNorm, kChain, kChainedAttention,
    kDeferredDelta;
inline constexpr std::array kFusions = {&kStackedProjections, &kGateUp,       &kDeltaNorm, &kChain,
                                        &kChainedAttention,   &kDeferredDelta};

inline constexpr const char* kSplit = "split";
inline constexpr const char* kFused = "fused";

// Without a plan, it stops at the operations that are the model's sites, which have no variants.
// Sites that a plan leaves out take their default variant, and their fusions stay split.
std::vector<Operation> fuse(std::vector<Operation> operations, const Plan* plan,
                            const FusionTarget& target);

// The call of `operations[index]`, if there is one and it is of that kind.
template <class Arguments>
const Arguments* call_at(std::span<const Operation> operations, size_t index) {
  if (index >= operations.size() || !operations[index].members.empty()) return nullptr;
  return std::get_if<Arguments>(&operations[index].call);
}

// Whether it is also of a variant that may run in one kernel with its neighbours.
template <class Arguments>
bool is_chained(std::span<const Operation> operations, size_t index) {
  return call_at<Arguments>(operations, index) != nullptr && operations[index].variant->chained;
}

}  // namespace abba::decode
