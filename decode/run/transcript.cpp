#include "decode/run/transcript.hpp"

#define XXH_INLINE_ALL  // so that users of the installed library link no xxHash
#include <xxhash.h>

#include <algorithm>
#include <cmath>

namespace abba::decode {
namespace {

template <class T>
uint64_t hash_of(std::span<const T> values, uint64_t seed = 0) {
  return XXH3_64bits_withSeed(values.data(), values.size_bytes(), seed);
}

std::string hex(uint64_t hash) { return fmt::format("{:016x}", hash); }

}  // namespace

std::vector<float> Transcript::record(Device& device, const State& state) {
  std::vector<float> logits = device.download(state.logits.data(), std::ssize(state.logits));
  const auto next = device.download(state.tokens.data(), std::ssize(state.tokens));
  const size_t vocabulary = logits.size() / next.size();
  for (size_t i = 0; i < next.size(); ++i) {
    tokens_[i].push_back(next[i]);
    hashes_[i] = hash_of<float>({&logits[i * vocabulary], vocabulary}, hashes_[i]);
  }
  finite_ =
      finite_ && std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); });
  return logits;
}

std::vector<std::string> Transcript::sequence_bits() const {
  std::vector<std::string> bits(hashes_.size());
  std::ranges::transform(hashes_, bits.begin(), hex);
  return bits;
}

std::string Transcript::bits() const { return hex(hash_of<uint64_t>(hashes_)); }

std::string Transcript::token_hash() const {
  uint64_t hash = 0;
  for (const auto& sequence : tokens_) hash = hash_of<int32_t>(sequence, hash);
  return hex(hash);
}

}  // namespace abba::decode
