#pragma once

// What a decode produced, step by step: each sequence's tokens, and a hash of its logits.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "decode/memory/state.hpp"

namespace abba::decode {

class Transcript {
 public:
  explicit Transcript(int sequences) : tokens_(sequences), hashes_(sequences) {}

  // Adds the state's logits and next tokens, and returns the logits.
  std::vector<float> record(Device& device, const State& state);

  [[nodiscard]] const std::vector<std::vector<int32_t>>& tokens() const { return tokens_; }
  [[nodiscard]] bool finite() const { return finite_; }
  [[nodiscard]] std::vector<std::string> sequence_bits() const;
  [[nodiscard]] std::string bits() const;
  [[nodiscard]] std::string token_hash() const;

 private:
  std::vector<std::vector<int32_t>> tokens_;
  std::vector<uint64_t> hashes_;  // each step's hash seeds the next
  bool finite_ = true;
};

}  // namespace abba::decode
