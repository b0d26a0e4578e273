#include "decode/run/decoder.hpp"

#include <algorithm>

#include "decode/step/flop_count.hpp"

namespace abba::decode {

const Decoder::Program& Decoder::program(const Pass& pass) {
  std::unique_ptr<Program>& slot = programs_[pass];
  if (slot == nullptr) {
    auto made = std::make_unique<Program>(Program{schedule_of(pass, plan_, weights_, state_), {}});
    made->run = compiler_.compile(made->schedule);
    slot = std::move(made);
  }
  return *slot;
}

void Decoder::start_at_context() {
  state_.rewind_to_context();
  flop_count_ = 0;
  has_stepped_ = false;
  positions_.assign(state_.cell.batch, state_.cell.context);
}

void Decoder::start_empty() {
  state_.rewind_to_start();
  flop_count_ = 0;
  has_stepped_ = false;
  positions_.assign(state_.cell.batch, 0);
}

std::vector<Pass> Decoder::prompt_passes(int sequence, int length, int most_a_pass) {
  std::vector<Pass> passes;
  for (; length > most_a_pass; length -= most_a_pass) {
    passes.push_back({Pass::Kind::prompt, sequence, most_a_pass});
  }
  passes.push_back({Pass::Kind::prompt_end, sequence, length});
  return passes;
}

int64_t Decoder::feed(int sequence, std::span<const int32_t> prompt, int most_a_pass) {
  int64_t bytes = 0;
  for (const Pass& pass : prompt_passes(sequence, static_cast<int>(prompt.size()), most_a_pass)) {
    bytes += feed(pass, prompt.first(pass.tokens));
    prompt = prompt.subspan(pass.tokens);
  }
  return bytes;
}

int64_t Decoder::feed(const Pass& pass, std::span<const int32_t> tokens) {
  require(!has_stepped_, "a prompt", "cannot follow a step");
  const Program& next = program(pass);
  const int start = positions_.at(pass.sequence);
  weights_.device().copy(state_.prompt.data(), tokens.data(),
                         static_cast<int64_t>(tokens.size_bytes()));
  state_.set_position(pass.sequence, start);
  next.run();
  last_ = &next.schedule;
  flop_count_ += decode::flop_count(next.schedule.launches, {&start, 1});
  positions_[pass.sequence] += pass.tokens;
  return bytes_moved(next.schedule, {&start, 1});
}

int64_t Decoder::step() {
  const Program& next = program({});
  has_stepped_ = true;
  next.run();
  last_ = &next.schedule;
  const int64_t bytes = bytes_moved(next.schedule, positions_);
  flop_count_ += decode::flop_count(next.schedule.launches, positions_);
  for (int& position : positions_) ++position;
  return bytes;
}

}  // namespace abba::decode
