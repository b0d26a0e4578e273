#pragma once

// A plan made executable on one state: it takes in prompts and steps, and counts what they move.

#include "decode/run/executable.hpp"

namespace abba::decode {

class Decoder {
 public:
  Decoder(Compiler& compiler, WeightStore& weights, State& state, Plan plan)
      : compiler_(compiler), weights_(weights), state_(state), plan_(std::move(plan)) {}

  // Compiles a pass if this is its first use.
  const Schedule& schedule(const Pass& pass) { return program(pass).schedule; }

  void start_at_context();
  void start_empty();

  // These only queue their work, and return the bytes that it must move. Each leaves in the state
  // the logits and the next token of its sequences. Prompts come before steps, which may leave the
  // recurrent state some tokens behind.
  int64_t feed(int sequence, std::span<const int32_t> prompt, int most_a_pass);
  int64_t feed(const Pass& pass, std::span<const int32_t> tokens);
  int64_t step();

  // What the last pass has moved beyond that, since its rows chose different experts.
  int64_t further_bytes() { return further_expert_bytes(*last_, weights_.device()); }

  // Of all the passes since the start.
  [[nodiscard]] int64_t flop_count() const { return flop_count_; }

  // The passes that feed() would run.
  static std::vector<Pass> prompt_passes(int sequence, int length, int most_a_pass);

 private:
  struct Program {
    Schedule schedule;
    std::function<void()> run;
  };
  const Program& program(const Pass& pass);

  Compiler& compiler_;
  WeightStore& weights_;
  State& state_;
  Plan plan_;
  int64_t flop_count_ = 0;
  bool has_stepped_ = false;  // since the start
  std::map<Pass, std::unique_ptr<Program>> programs_;
  std::vector<int> positions_;  // the host's copy
  const Schedule* last_ = nullptr;
};

}  // namespace abba::decode
