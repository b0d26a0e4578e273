#pragma once

// What is decoded, apart from the model.

#include <cstdint>

namespace abba::decode {

inline constexpr int kMaxBatch = 256;
inline constexpr int kMaxContext = 1 << 18;
inline constexpr int kMaxSteps = 1 << 16;
inline constexpr int kMaxPass = 2048;  // prompt tokens in one pass through the model

enum class Phase { decode, prefill };

struct Cell {
  Phase phase = Phase::decode;
  int batch = 1;
  int context = 512;      // the tokens before the first step; in prefill, the prompt's length
  float temperature = 0;  // 0 is greedy
  uint64_t sampling_seed = 0;

  bool operator==(const Cell&) const = default;
};

}  // namespace abba::decode
