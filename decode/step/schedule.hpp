#pragma once

// A pass under a plan: every call with its variant, and its weights in that variant's order.

#include "decode/step/sites.hpp"
#include "variants/registry.hpp"

namespace abba::decode {

struct Launch {
  std::string site;
  const Variant* variant = nullptr;
  Call call;
};

// What a back end runs: one launch, or several consecutive ones as one kernel.
struct Task {
  std::vector<std::string> sites;  // of each of its launches
  std::function<void(Queue)> run;

  // For profiles and NVTX ranges: its sites, with '+' between.
  [[nodiscard]] std::string name() const;
};

struct Schedule {
  std::vector<Launch> launches;
  std::vector<Task> tasks;
  Queue queue;
  WeightStore::Lease weights;
};

// Sites that `plan` leaves out take their default. The names in it are known to be valid.
Schedule schedule_of(const Pass& pass, const Plan& plan, WeightStore& weights, const State& state);

// The bytes that the pass must move: weights, keys and values read, and recurrent state read and
// written. `starts` has the position of each of its sequences.
// Of the experts it counts those of one row.
int64_t bytes_moved(const Schedule& schedule, std::span<const int> starts);

// Whether the pass has rows that may choose different experts.
bool has_further_experts(const Schedule& schedule);
// The bytes of those that bytes_moved() leaves out, in the pass's last run. If there can be any, it
// waits for the device, and reads the choices.
int64_t further_expert_bytes(const Schedule& schedule, Device& device);

}  // namespace abba::decode
