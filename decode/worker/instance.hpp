#pragma once

// What a handle names: one plan of a workload, freshly compiled.

#include "decode/run/decoder.hpp"
#include "decode/worker/workload.hpp"

namespace abba::decode {

class Instance {
 public:
  Instance(Runtime& runtime, std::shared_ptr<Workload> workload, const Plan& plan);

  // A variant for each site that runs.
  Plan effective_plan();

  sdk::Timing run();
  sdk::Verification verify();
  std::vector<sdk::KernelProfile> profile();
  double isolate(const std::string& site, const std::string& variant);

  // A decode of the user's own; on a state of its own, if the cell's is too small.
  sdk::Decoded decode(const sdk::DecodeRequest& request);

 private:
  const Schedule& main_schedule();
  int64_t feed_seeded_prompts();
  int64_t count_further_bytes();
  std::vector<int> rewind_for_profile();

  Runtime& runtime_;
  std::shared_ptr<Workload> workload_;
  Plan plan_;
  int pass_size_ = pass_size_of(workload_->cell(), workload_->device().capabilities(), plan_);
  Pass main_pass_ = main_pass(workload_->cell(), pass_size_);
  Decoder decoder_;
  std::vector<std::vector<int32_t>> prompts_;  // of a prefill cell
  int timed_steps_ = 0;
  std::optional<int64_t> further_bytes_;  // of a timed run, as Decoder has them
};

}  // namespace abba::decode
